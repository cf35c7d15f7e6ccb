/* The seed of the hash of jobs' names. */
#include "tests/unit/unit.h"

#include <stdio.h>

#include "core/namesakes.h"

enum { JOBS = 200, NAMES = 100 };

static uint64_t last_seed;

/* Linked in place of hash_bytes. Names share a few slots, which the seed alone chooses. */
uint32_t weak_hash(const void *data, size_t size, uint64_t seed) __asm__("__wrap_hash_bytes");

uint32_t weak_hash(const void *data, size_t size, uint64_t seed)
{
    (void)data;
    last_seed = seed;
    return (uint32_t)(seed / 16 * size);
}

static void each_state_has_a_seed_of_its_own_and_finds_the_same(void **unused)
{
    (void)unused;
    static struct state states[2];
    static struct job jobs[2][JOBS];
    static char names[NAMES][16];
    uint64_t seeds[2];
    for (int i = 0; i < NAMES; i++)
        snprintf(names[i], sizeof names[i], "%d", i);
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < JOBS; i++) {
            jobs[side][i] = (struct job){.user = 1, .name = names[i % NAMES]};
            namesakes_add(&states[side], &jobs[side][i]);
        }
        seeds[side] = last_seed;
        for (size_t i = 0, count; i < NAMES; i++) {
            const struct job *found = namesakes_find(&states[side], &jobs[side][i], &count);
            assert_int_equal(count, 2);
            assert_ptr_equal(found, &jobs[side][i]);
            assert_ptr_equal(found->next_namesake, &jobs[side][i + NAMES]);
        }
    }
    namesakes_close(&states[0]);
    namesakes_close(&states[1]);
    assert_int_not_equal(seeds[0], seeds[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_state_has_a_seed_of_its_own_and_finds_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
