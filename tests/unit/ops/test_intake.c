/* When a follower reads the connections that it has paused. */
#include "tests/unit/unit.h"

#include "server/callers.h"

enum { LEADER = 2, CALLERS = 3, BACKLOG = 4 << 20, STEP = 256 << 10 };

/* Linked in place of channel_pause. Here a channel is only that flag. */
void set_flag(struct channel *channel, bool paused) __asm__("__wrap_channel_pause");

void set_flag(struct channel *channel, bool paused)
{
    *(bool *)channel = paused;
}

static bool is_paused[CALLERS];

static void expect_after_some_turns(uv_loop_t *loop, const char *wanted)
{
    char found[CALLERS + 1] = "";
    for (int turn = 0; turn < 5; turn++)
        uv_run(loop, UV_RUN_NOWAIT);
    for (size_t i = 0; i < CALLERS; i++)
        found[i] = is_paused[i] ? 'P' : '-';
    assert_string_equal(found, wanted);
}

static void say_taken(struct callers *callers, struct peer *leader, int64_t more)
{
    callers_deliver(callers, leader,
                    &(struct peer_message){PEER_TAKEN, .index = leader->acknowledged + more});
}

static void a_link_that_stays_backed_up_is_shared_with_those_who_wait(void **unused)
{
    (void)unused;
    uv_loop_t loop;
    assert_int_equal(uv_loop_init(&loop), 0);
    struct peer leader = {.config = &(struct replica_member){.id = LEADER}, .sent = BACKLOG};
    struct mesh mesh = {.all = {&leader}, .count = 1};
    struct server server = {&loop, .status.leader = LEADER, .mesh = &mesh};
    struct callers callers = {.server = &server};
    struct session user = {.principal.kind = IDENTITY_USER};
    struct caller all[CALLERS];
    callers.intake = intake_open(&callers);
    for (size_t i = 0; i < CALLERS; i++) {
        all[i] = (struct caller){&callers, &user, .channel = (struct channel *)&is_paused[i]};
        intake_count_bytes(&all[i], STEP);
    }
    expect_after_some_turns(&loop, "PPP");

    /* Quiet connections replace all that the leader takes. */
    leader.sent += STEP;
    say_taken(&callers, &leader, STEP);
    expect_after_some_turns(&loop, "-PP");
    intake_count_bytes(&all[0], STEP);
    leader.sent += STEP;
    say_taken(&callers, &leader, STEP);
    expect_after_some_turns(&loop, "P-P");

    say_taken(&callers, &leader, BACKLOG);
    expect_after_some_turns(&loop, "---");
    intake_close(callers.intake);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_link_that_stays_backed_up_is_shared_with_those_who_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
