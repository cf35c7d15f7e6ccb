/* When the leader proposes what has gathered. */
#include "tests/unit/unit.h"

#include "server/proposer.h"

enum { GATHER_MS = 3, CROWD = 100, GROUP = 45, USER = 1, NODE = 0 };

static struct proposer proposer;
static int64_t now_ms, proposed, applied;

static int64_t propose(void *context, struct bytes entry)
{
    (void)context, (void)entry;
    return ++proposed;
}

static void add_writes(int count, int64_t user)
{
    while (count--)
        proposer_add_command(&proposer, (struct entry_command){.request_id = ""},
                             (struct waiter){.body = bytes_of_text("x"), .user = user});
}

/* Whether an entry was proposed. If none was, the proposer must have asked to be called again. */
static bool flush(void)
{
    int64_t before = proposed, due_ms = proposer_flush(&proposer, 0, now_ms, propose, NULL);
    assert_int_equal(due_ms, proposed > before ? 0 : proposer.proposed_ms + GATHER_MS);
    return proposed > before;
}

static void apply_all(void)
{
    while (applied < proposed)
        proposer_entry_applied(&proposer, NULL, ++applied);
}

static void answer_at_once(int count, int64_t user)
{
    add_writes(count, user);
    assert_true(flush());
    apply_all();
}

static int start_afresh(void **unused)
{
    (void)unused;
    proposer_close(&proposer);
    now_ms = proposed = applied = 0;
    return 0;
}

static void a_lone_writer_waits_only_behind_an_entry_in_flight(void **unused)
{
    (void)unused;
    for (int i = 0; i < CROWD; i++)
        answer_at_once(1, USER);
    add_writes(1, USER);
    assert_true(flush());
    add_writes(1, USER);
    assert_false(flush());
    apply_all();
    assert_true(flush());
}

static void the_first_of_a_crowd_wait_for_about_half(void **unused)
{
    (void)unused;
    answer_at_once(CROWD, USER);
    for (int back = 1; back <= GROUP; back++) {
        add_writes(1, USER);
        assert_int_equal(flush(), back == GROUP);
    }
}

static void they_wait_only_for_a_moment_after_the_last_entry(void **unused)
{
    (void)unused;
    answer_at_once(CROWD, USER);
    add_writes(1, USER);
    for (; now_ms < GATHER_MS; now_ms++)
        assert_false(flush());
    assert_true(flush());
}

static void a_crowd_is_forgotten_after_some_entries(void **unused)
{
    (void)unused;
    answer_at_once(CROWD, USER);
    int waits = 0;
    for (add_writes(1, USER); !flush() && waits < CROWD; add_writes(1, USER), waits++) {
        now_ms += GATHER_MS;
        assert_true(flush());
        apply_all();
    }
    assert_in_range(waits, 8, 16);
}

static void a_few_users_or_many_nodes_are_no_crowd(void **unused)
{
    (void)unused;
    answer_at_once(15, USER);
    answer_at_once(1, USER);
    answer_at_once(CROWD, NODE);
    answer_at_once(1, USER);
}

#define TEST(name) cmocka_unit_test_teardown(name, start_afresh)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_lone_writer_waits_only_behind_an_entry_in_flight),
        TEST(the_first_of_a_crowd_wait_for_about_half),
        TEST(they_wait_only_for_a_moment_after_the_last_entry),
        TEST(a_crowd_is_forgotten_after_some_entries),
        TEST(a_few_users_or_many_nodes_are_no_crowd),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
