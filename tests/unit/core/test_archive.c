/* What is kept for jobs and requests comes back exactly, takes little room, and goes when due. */
#include <stdio.h>
#include <stdlib.h>

#include "base/dice.h"
#include "core/charge_index.h"
#include "core/namesakes.h"
#include "core/recipe.h"
#include "core/request.h"
#include "tests/unit/core/lab.h"
#include "tests/unit/unit.h"

enum { OTHER_USER = 3, VARIABLES = 40 };

static int set_up(void **state)
{
    struct lab *lab = *state = must_alloc(sizeof *lab);
    lab->manual = true;
    lab_open(lab);
    lab_add_node(lab, "", (struct node_join){8, 64 * THOUSAND, 512 * 1024, .host = ""});
    lab_set_budget(lab, "vision", 1);
    struct user_add other = {.name = "other", .unix_user = "", .administrator = true};
    assert_int_equal(lab_do(lab, LAB_ADMIN, COMMAND_USER_ADD, &other), OTHER_USER);
    return 0;
}

static int tear_down(void **state)
{
    lab_close(*state);
    free(*state);
    return 0;
}

struct census {
    size_t count, bytes;
};

static bool count_record(void *context, struct bytes key, struct bytes value)
{
    struct census *census = context;
    census->count++;
    census->bytes += key.size + value.size;
    return true;
}

static struct census census_of(struct lab *lab, enum record_kind kind)
{
    struct census census = {0};
    uint8_t first = (uint8_t)kind;
    records_scan(lab->records, (struct bytes){&first, 1}, 1, count_record, &census);
    return census;
}

static void restart(struct lab *lab)
{
    assert_true(machine_restore(&lab->machine, lab->records, &lab->error));
}

static void pass_entry(struct lab *lab)
{
    lab_set_budget(lab, "vision", 1);
}

static void cancel(struct lab *lab, int64_t job)
{
    lab_do(lab, LAB_ADMIN, COMMAND_CANCEL, &(struct cancel){.jobs = &job, .n_jobs = 1});
}

static int64_t submit_with(struct lab *lab, int64_t user, struct bytes environment, size_t array)
{
    struct submit submit = lab_submission("vision", 1, 0);
    submit.environment = environment;
    submit.array = (int64_t[]){0, 1};
    submit.n_array = array;
    return lab_do(lab, user, COMMAND_SUBMIT, &submit);
}

static void assert_environment(struct lab *lab, int64_t job, struct bytes expected)
{
    struct arena arena = {0};
    struct recipe recipe = recipe_read(lab->state, lab_job(lab, job), &arena);
    assert_int_equal(bytes_compare(recipe_environment(lab->state, &recipe, &arena), expected), 0);
    arena_close(&arena);
}

/* Each variable is left out, changed, doubled, emptied or moved with this chance in 100. */
static struct buffer draw_environment(struct dice *dice, int chance)
{
    struct buffer drawn = {0};
    for (int i = 0; i < VARIABLES; i++) {
        int64_t change = dice_chance(dice, chance) ? dice_between(dice, 1, 5) : 0;
        int64_t name = change == 5 ? dice_between(dice, 0, VARIABLES) : i;
        for (int copies = change == 1 ? 0 : change == 3 ? 2 : 1; copies; copies--) {
            if (change != 4)
                buffer_printf(&drawn, "V%" PRId64 "=%020" PRIu64, name,
                              change == 2 ? dice_roll(dice) : 0);
            buffer_add_byte(&drawn, 0);
        }
    }
    return drawn;
}

static void test_environments_come_back_exactly_and_go_with_their_jobs(void **state)
{
    static const int chances[] = {0, 0, 3, 3, 10, 10, 30, 100};
    struct lab *lab = *state;
    struct dice dice = {1};
    struct {
        int64_t job;
        struct buffer environment;
    } live[8] = {0};
    lab_do(lab, LAB_ADMIN, COMMAND_CLUSTER_SET,
           &(struct cluster_settings){.job_retention_ms = MINUTE_MS});
    for (int turn = 0; turn < 600; turn++, lab->now_ms += 20 * SECOND_MS) {
        size_t at = dice_roll(&dice) % COUNT_OF(live), array = dice_chance(&dice, 10) ? 2 : 0;
        if (live[at].job) {
            assert_environment(lab, live[at].job, buffer_bytes(&live[at].environment));
            cancel(lab, live[at].job);
            buffer_close(&live[at].environment);
        }
        if (dice_chance(&dice, 95))
            live[at].environment =
                draw_environment(&dice, chances[dice_roll(&dice) % COUNT_OF(chances)]);
        live[at].job = submit_with(lab, dice_chance(&dice, 50) ? LAB_ADMIN : OTHER_USER,
                                   buffer_bytes(&live[at].environment), array);
        if (array)
            cancel(lab, live[at].job++);
        if (dice_chance(&dice, 5))
            restart(lab);
    }
    for (size_t at = 0; at < COUNT_OF(live); at++) {
        cancel(lab, live[at].job);
        buffer_close(&live[at].environment);
    }
    lab->now_ms += MINUTE_MS;
    pass_entry(lab);
    static const enum record_kind kinds[] = {RECORD_RECIPE, RECORD_BLOB, RECORD_BLOB_USERS,
                                             RECORD_ARRAY};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        assert_int_equal(census_of(lab, kinds[i]).count, 0);
}

static void test_a_sweep_stores_only_what_differs(void **state)
{
    enum { JOBS = 50 };
    struct lab *lab = *state;
    struct buffer shell = draw_environment(&(struct dice){1}, 0), own = {0};
    for (int seed = 0; seed < JOBS; seed++) {
        own.size = 0;
        buffer_printf(&own, "RUN=%d%c", seed, 0);
        buffer_add(&own, shell.data, shell.size);
        buffer_printf(&own, "SEED=%d%c", seed, 0);
        assert_environment(lab, submit_with(lab, LAB_ADMIN, buffer_bytes(&own), 0),
                           buffer_bytes(&own));
    }
    assert_int_equal(census_of(lab, RECORD_BLOB).count, 1);
    assert_true(census_of(lab, RECORD_RECIPE).bytes < JOBS * shell.size / 8);
    buffer_close(&shell);
    buffer_close(&own);
}

static struct charge charge_for(int64_t job, bool refunded)
{
    return (struct charge){1,
                           job,
                           200 * job,
                           WHOLE_GPU * job,
                           LAB_EPOCH_MS,
                           LAB_EPOCH_MS + job * DAY_MS,
                           .refunded = refunded};
}

static void test_charges_that_share_a_record_stay_apart(void **state)
{
    enum { JOBS = 101 };
    struct state *core = ((struct lab *)*state)->state;
    for (int64_t i = 1; i < 2 * JOBS; i++) {
        int64_t job = i * 37 % JOBS;
        struct charge charge = charge_for(job, i > JOBS && job % 2);
        if (job % 5)
            charge_store(core, job, 1, &charge);
    }
    for (int64_t job = 1; job < JOBS; job++) {
        struct charge found, expected = charge_for(job, job % 2);
        assert_false(charge_load(core, job, 2, &found));
        assert_int_equal(charge_load(core, job, 1, &found), job % 5 != 0);
        if (job % 5 == 0)
            continue;
        assert_memory_equal(&found, &expected, offsetof(struct charge, refunded));
        assert_int_equal(found.refunded, expected.refunded);
    }
    assert_true(census_of(*state, RECORD_FIRST_CHARGES).bytes < 20 * JOBS);
}

static int64_t submit_as(struct lab *lab, int64_t user, int number)
{
    char id[16];
    snprintf(id, sizeof id, "id %d", number);
    struct submit submit = lab_submission("vision", 1, 0);
    assert_true(
        lab_send(lab, (struct entry_command){COMMAND_SUBMIT, user, .request_id = id}, &submit));
    return lab->receipt_id;
}

static void test_request_ids_last_a_day_and_go_though_their_user_has_stopped(void **state)
{
    enum { IDS = 2 * REQUEST_BUNDLE_IDS + 3 };
    struct lab *lab = *state;
    int64_t first_ms = lab->now_ms;
    for (int i = 0; i < IDS; i++, lab->now_ms += MINUTE_MS)
        assert_int_equal(submit_as(lab, OTHER_USER, i), i + 1);
    assert_int_equal(census_of(lab, RECORD_REQUEST_LINE).count, 2);
    restart(lab);
    for (int i = 0; i < IDS; i++) {
        lab->now_ms = first_ms + i * MINUTE_MS + DAY_MS - 1;
        assert_int_equal(submit_as(lab, OTHER_USER, i), i + 1);
    }
    assert_true(census_of(lab, RECORD_REQUEST).count < IDS);
    lab->now_ms += DAY_MS;
    for (int i = 0; i < 10; i++)
        pass_entry(lab);
    assert_int_equal(census_of(lab, RECORD_REQUEST).count, 0);
    assert_int_equal(census_of(lab, RECORD_REQUEST_LINE).count, 0);
    assert_int_equal(submit_as(lab, OTHER_USER, 0), IDS + 1);
}

static void test_namesakes_are_found_as_their_table_grows_and_shrinks(void **unused)
{
    enum { JOBS = 3000, NAMES = 1000 };
    (void)unused;
    struct state state = {0};
    struct arena arena = {0};
    struct job *jobs = ARENA_NEW(&arena, struct job, JOBS);
    size_t expected[NAMES] = {0}, count;
    for (int i = 0; i < JOBS; i++) {
        jobs[i] = (struct job){.user = i % 2, .name = arena_printf(&arena, "%d", i % NAMES / 2)};
        namesakes_add(&state, &jobs[i]);
        expected[i % NAMES]++;
    }
    for (int i = 0; i < JOBS; i++) {
        int gone = i * 7 % JOBS;
        namesakes_remove(&state, &jobs[gone]);
        expected[gone % NAMES]--;
        for (int name = i % 50; name < NAMES; name += 50) {
            const struct job *found = namesakes_find(&state, &jobs[name], &count);
            assert_int_equal(count, expected[name]);
            for (; found; found = found->next_namesake, count--)
                assert_int_equal((found - jobs) % NAMES, name);
            assert_int_equal(count, 0);
        }
    }
    namesakes_close(&state);
    arena_close(&arena);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_environments_come_back_exactly_and_go_with_their_jobs),
        TEST(test_a_sweep_stores_only_what_differs),
        TEST(test_charges_that_share_a_record_stay_apart),
        TEST(test_request_ids_last_a_day_and_go_though_their_user_has_stopped),
        cmocka_unit_test(test_namesakes_are_found_as_their_table_grows_and_shrinks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
