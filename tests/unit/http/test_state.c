/* What the API keeps in, or reads from, the replicated state: tokens, the feed and listings. */
#include "tests/unit/unit.h"

#include "server/feed.h"
#include "server/throttle.h"
#include "tests/unit/ledger/asker.h"

static int64_t make(struct asker *asker, enum token_kind kind, const char *name, int64_t from)
{
    struct token_create create = {kind, name, {{1}}, .from = from};
    return lab_try(&asker->lab, LAB_ADMIN, COMMAND_TOKEN_CREATE, &create) ? asker->lab.receipt_id
                                                                          : 0;
}

static bool is_live(struct asker *asker, int64_t id)
{
    const struct state *state = asker->lab.state;
    return token_check_live(state, state_identity(state, LAB_ADMIN), id, asker->lab.now_ms,
                            &asker->arena, &asker->error);
}

static void a_link_buys_one_session_and_only_in_time(void **state)
{
    struct asker *asker = *state;
    int64_t link = make(asker, TOKEN_LINK, "", 0), late = make(asker, TOKEN_LINK, "", 0);
    assert_false(make(asker, TOKEN_STANDBY, "", link));
    assert_false(make(asker, TOKEN_SESSION, "", make(asker, TOKEN_BEARER, "b", 0)));
    assert_true(make(asker, TOKEN_SESSION, "", link));
    assert_false(make(asker, TOKEN_SESSION, "", link));
    assert_int_equal(asker->lab.error.code, ERROR_SIGNED_OUT);
    lab_wait(&asker->lab, LINK_MS);
    assert_false(make(asker, TOKEN_SESSION, "", late));
}

static void a_standby_cannot_outlast_its_session(void **state)
{
    struct asker *asker = *state;
    int64_t first = make(asker, TOKEN_SESSION, "", make(asker, TOKEN_LINK, "", 0));
    int64_t until_ms = asker->lab.receipt_at_ms;
    int64_t unrelated = make(asker, TOKEN_SESSION, "", make(asker, TOKEN_LINK, "", 0));
    lab_wait(&asker->lab, DAY_MS);
    int64_t second = make(asker, TOKEN_SESSION, "", make(asker, TOKEN_STANDBY, "", first));
    assert_int_equal(asker->lab.receipt_at_ms, until_ms);
    int64_t spare = make(asker, TOKEN_STANDBY, "", second);
    assert_true(is_live(asker, first) && is_live(asker, second) && is_live(asker, spare));
    lab_do(&asker->lab, LAB_ADMIN, COMMAND_TOKEN_REVOKE, &(struct token_revoke){.id = second});
    assert_false(is_live(asker, first) || is_live(asker, second) || is_live(asker, spare));
    assert_true(is_live(asker, unrelated));
}

static void only_a_browsers_tokens_give_way_at_the_limit(void **state)
{
    struct asker *asker = *state;
    for (int i = 0; i < TOKENS_MAX; i++)
        assert_true(make(asker, TOKEN_BEARER, arena_printf(&asker->arena, "t%d", i), 0));
    assert_false(make(asker, TOKEN_BEARER, "more", 0));
    for (int i = 0; i <= TOKENS_MAX; i++)
        assert_true(make(asker, TOKEN_LINK, "", 0));
    assert_true(is_live(asker, 1) && !is_live(asker, TOKENS_MAX + 1) &&
                is_live(asker, TOKENS_MAX + 2));
}

static void the_feed_gives_each_change_once_or_says_that_it_cannot(void **state)
{
    struct asker *asker = *state;
    const struct state *cluster = asker->lab.state;
    struct feed feed = {0};
    struct event_batch batch;
    lab_set_budget(&asker->lab, "a", 1);
    feed_restart(&feed, cluster);
    feed_read(&feed, cluster, 0, (struct event_cursor){0}, &batch, &asker->arena);
    struct event_cursor start = batch.next, at = start;

    /* One entry of more changes than a batch holds, added over and over. */
    enum { JOBS = EVENTS_AT_ONCE + 44, ENTRIES_KEPT = FEED_CHANGES_MAX / JOBS };
    struct submit submit = lab_submission("a", 1, 0);
    int64_t *indexes = ARENA_NEW(&asker->arena, int64_t, JOBS), index = 0, seen = 0;
    for (; submit.n_array < JOBS; submit.n_array++)
        indexes[submit.n_array] = (int64_t)submit.n_array;
    submit.array = indexes;
    asker->lab.manual = true;
    lab_do(&asker->lab, LAB_ADMIN, COMMAND_SUBMIT, &submit);
    while (index < ENTRIES_KEPT)
        feed_add(&feed, cluster, ++index);
    do {
        feed_read(&feed, cluster, index, at, &batch, &asker->arena);
        assert_false(batch.is_reset);
        for (size_t i = 0; i < batch.n_events; i++)
            assert_int_equal(batch.events[i].id, seen++ % JOBS + 1);
        at = batch.next;
    } while (batch.n_events);
    assert_int_equal(seen, ENTRIES_KEPT * JOBS);

    feed_add(&feed, cluster, ++index);
    feed_read(&feed, cluster, index, start, &batch, &asker->arena);
    assert_true(batch.is_reset);
    feed_read(&feed, cluster, index, at, &batch, &asker->arena);
    assert_true(!batch.is_reset && batch.events[0].id == 1);

    /* A cursor from a replica that is ahead waits here, and one from before a restart does not. */
    struct event_cursor ahead = {at.lineage, index + 9, 0};
    feed_read(&feed, cluster, index, ahead, &batch, &asker->arena);
    assert_true(!batch.is_reset && !batch.n_events && batch.next.index == ahead.index);
    feed_restart(&feed, cluster);
    feed_read(&feed, cluster, index, at, &batch, &asker->arena);
    assert_true(batch.is_reset);
    feed_close(&feed);
}

static const char *list_ids(struct asker *asker, bool all, bool newest_first)
{
    struct jobs_query query = {all,        .limit = 2, .budget = "", .user = "",
                               .pool = "", .name = "", .search = "", .newest_first = newest_first};
    struct jobs_page page;
    const char *ids = "";
    do {
        assert_true(asker_try(asker, QUERY_JOBS, &query, &page));
        for (size_t i = 0; i < page.n_jobs; i++)
            ids = arena_printf(&asker->arena, "%s %" PRId64, ids, page.jobs[i].id);
    } while ((query.after = page.next));
    return ids;
}

static void a_listing_steps_over_gaps_in_either_order(void **state)
{
    struct asker *asker = *state;
    struct lab *lab = &asker->lab;
    struct submit submit = lab_submission("a", 1, 0);
    static const int64_t ids[] = {3, 4, 300, 100000, 100002, 100003};
    lab_set_budget(lab, "a", 1);
    lab->manual = submit.held = true;
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        lab->state->cluster.last_job = ids[i] - 1; /* As expiry and a restore leave them. */
        lab_do(lab, LAB_ADMIN, COMMAND_SUBMIT, &submit);
        if (i % 2)
            lab_do(lab, LAB_ADMIN, COMMAND_CANCEL, &(struct cancel){&ids[i], 1, false, ""});
    }
    assert_string_equal(list_ids(asker, true, false), " 3 4 300 100000 100002 100003");
    assert_string_equal(list_ids(asker, true, true), " 100003 100002 100000 300 4 3");
    assert_string_equal(list_ids(asker, false, true), " 100002 300 3");
}

static void reloading_one_browser_leaves_anothers_standby(void **state)
{
    struct asker *asker = *state;
    int64_t wall = make(asker, TOKEN_SESSION, "", make(asker, TOKEN_LINK, "", 0));
    int64_t desk = make(asker, TOKEN_SESSION, "", make(asker, TOKEN_LINK, "", 0));
    int64_t standby = make(asker, TOKEN_STANDBY, "", wall);
    for (int i = 0; i < 2 * TOKENS_MAX; i++)
        assert_true(make(asker, TOKEN_STANDBY, "", desk));
    assert_true(make(asker, TOKEN_SESSION, "", standby));
}

static void even_an_administrators_queries_give_way(void **state)
{
    const struct identity *user = state_identity(((struct asker *)*state)->lab.state, LAB_ADMIN);
    struct throttle throttle = {0};
    int64_t busy_ms = 0, unbroken_ms = 0, longest_ms = 0;
    for (int64_t now_ms = 0; now_ms < 10000; now_ms += 5) {
        if (throttle_is_crowded(&throttle, now_ms)) {
            unbroken_ms = 0;
            continue;
        }
        throttle_spend_time(&throttle, user, 5);
        busy_ms += 5;
        longest_ms = max_i64(longest_ms, unbroken_ms += 5);
    }
    assert_in_range(longest_ms, 100, 110);
    assert_in_range(busy_ms, 7500, 7600);
    throttle_close(&throttle);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ASKER_TEST(a_link_buys_one_session_and_only_in_time),
        ASKER_TEST(a_standby_cannot_outlast_its_session),
        ASKER_TEST(only_a_browsers_tokens_give_way_at_the_limit),
        ASKER_TEST(the_feed_gives_each_change_once_or_says_that_it_cannot),
        ASKER_TEST(a_listing_steps_over_gaps_in_either_order),
        ASKER_TEST(reloading_one_browser_leaves_anothers_standby),
        ASKER_TEST(even_an_administrators_queries_give_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
