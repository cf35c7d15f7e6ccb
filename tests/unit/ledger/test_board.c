/* The views behind the dashboard's charts and its timeline. */
#include <string.h>

#include "core/archive.h"
#include "storage/records.h"
#include "tests/unit/ledger/asker.h"
#include "tests/unit/unit.h"
#include "wire/board_views.h"

static struct timeline_view ask_timeline(struct asker *asker, struct timeline_query query)
{
    struct timeline_view view;
    query.pool = "";
    query.search = query.search ? query.search : "";
    query.after = query.after ? query.after : "";
    assert_true(asker_try(asker, QUERY_TIMELINE, &query, &view));
    return view;
}

static struct activity_view ask_activity(struct asker *asker, int64_t since_ms)
{
    struct activity_view view;
    assert_true(asker_try(asker, QUERY_ACTIVITY, &(struct activity_query){"", since_ms}, &view));
    return view;
}

static const struct timeline_bar *bar_of(const struct timeline_row *row, int64_t job,
                                         enum bar_kind kind)
{
    for (size_t i = 0; i < row->n_bars; i++)
        if (row->bars[i].job == job && row->bars[i].kind == kind)
            return &row->bars[i];
    fail_msg("%s has no bar of kind %d for job %" PRId64, row->name, kind, job);
    return NULL;
}

static void shows_the_past_the_present_and_a_promise(void **state)
{
    struct asker *asker = *state;
    struct lab *lab = &asker->lab;
    int64_t began_ms = lab->now_ms;
    lab_set_budget(lab, "a", WEIGHT_ONE);
    lab_set_budget(lab, "b", 9 * WEIGHT_ONE);
    int64_t loose = asker_submit(asker, LAB_ADMIN, "a", 16, 0, 0);
    lab_wait(lab, MINUTE_MS);
    int64_t firm = asker_submit(asker, LAB_ADMIN, "a", 4, HOUR_MS, 0);
    lab_wait(lab, MINUTE_MS);
    int64_t large = asker_submit(asker, LAB_ADMIN, "b", 16, 2 * HOUR_MS, 0);
    lab_wait(lab, MINUTE_MS);

    struct timeline_view view = ask_timeline(asker, (struct timeline_query){0});
    assert_int_equal(view.n_nodes, 2);
    for (size_t i = 0; i < view.n_nodes; i++) {
        const struct timeline_bar *past = bar_of(&view.nodes[i], loose, BAR_ENDED);
        assert_int_equal(past->start_ms, began_ms);
        assert_int_equal(past->end_ms, began_ms + MINUTE_MS);
        assert_int_equal(past->outcome, OUTCOME_PREEMPTED);
        assert_int_equal(past->n_devices, 8);
        assert_int_equal(past->protected_until_ms, 0);
        const struct timeline_bar *promise = bar_of(&view.nodes[i], large, BAR_PROMISED);
        assert_int_equal(promise->start_ms, lab_job(lab, large)->pledge->start_ms);
        assert_int_equal(promise->protected_until_ms, promise->start_ms + 2 * HOUR_MS);
        assert_int_equal(promise->milli_size, 8 * WHOLE_GPU);
        assert_string_equal(promise->budget, "b");
    }
    const struct timeline_bar *live = bar_of(&view.nodes[0], firm, BAR_LIVE);
    assert_int_equal(live->protected_until_ms, began_ms + MINUTE_MS + HOUR_MS);
    assert_int_equal(live->end_ms, 0);

    lab_do(lab, LAB_ADMIN, COMMAND_NODE_DRAIN, &(struct node_drain){.name = "n1", .reason = "fan"});
    view = ask_timeline(asker, (struct timeline_query){.since_ms = began_ms + MINUTE_MS + 1});
    assert_string_equal(view.nodes[0].reason, "fan");
    assert_int_equal(view.nodes[0].empty_by_ms, live->protected_until_ms + GRACE_DEFAULT_MS);
    assert_int_equal(bar_of(&view.nodes[0], firm, BAR_LIVE)->end_ms, view.nodes[0].empty_by_ms);
    for (size_t i = 0; i < view.nodes[0].n_bars; i++)
        assert_int_not_equal(view.nodes[0].bars[i].kind, BAR_ENDED);
}

static void pages_nodes_in_natural_order_and_keeps_the_latest_bars(void **state)
{
    struct asker *asker = *state;
    struct lab *lab = &asker->lab;
    enum { NODES = 64, FITTING = TIMELINE_PAST_BARS_MAX / NODES };
    lab_set_budget(lab, "a", WEIGHT_ONE);
    int64_t last = 0;
    for (int i = 0; i <= FITTING; i++) {
        last = asker_submit(asker, LAB_ADMIN, "a", 16, 0, SECOND_MS);
        lab_wait(lab, 2 * SECOND_MS);
    }
    for (int i = 2; i < NODES; i++)
        lab_add_node(lab, "", (struct node_join){.gpus = 8, .host = ""});

    struct timeline_view view = ask_timeline(asker, (struct timeline_query){0});
    assert_int_equal(view.nodes[0].n_bars, FITTING);
    assert_int_equal(view.nodes[0].bars[0].job, last);
    assert_int_equal(view.nodes[0].cut_ms, lab_job(lab, 1)->end_ms);
    assert_string_equal(view.next, "");

    view = ask_timeline(asker, (struct timeline_query){.after = "n8", .limit = 3});
    assert_string_equal(view.nodes[0].name, "n9");
    assert_string_equal(view.next, "n11");
    assert_int_equal(view.skipped, 8);
    view = ask_timeline(asker, (struct timeline_query){.search = "N1"});
    assert_int_equal(view.matching, 11);
    assert_int_equal(view.nodes[0].n_bars, FITTING + 1);
    assert_int_equal(view.nodes[0].cut_ms, 0);
}

static void shows_bookings_before_and_after_their_time(void **state)
{
    struct asker *asker = *state;
    struct lab *lab = &asker->lab;
    int64_t from_ms = lab->now_ms + HOUR_MS;
    lab_set_budget(lab, "a", WEIGHT_ONE);
    struct reserve block = {.name = "demo",
                            .budget = "a",
                            .pool = "",
                            .reason = "",
                            .milli_gpus = 16 * WHOLE_GPU,
                            .from_ms = from_ms,
                            .for_ms = HOUR_MS};
    lab_do(lab, LAB_ADMIN, COMMAND_RESERVE, &block);
    struct reserve repair = {.name = "",
                             .budget = "",
                             .pool = "",
                             .reason = "fans",
                             .maintenance = true,
                             .nodes = (const char *[]){"n2"},
                             .n_nodes = 1,
                             .from_ms = from_ms + 3 * HOUR_MS,
                             .for_ms = HOUR_MS};
    lab_do(lab, LAB_ADMIN, COMMAND_RESERVE, &repair);

    for (size_t over = 0; over < 2; over++, lab_wait(lab, 3 * HOUR_MS)) {
        struct timeline_view view = ask_timeline(asker, (struct timeline_query){.search = "2"});
        assert_int_equal(view.nodes[0].n_bookings, 2);
        const struct timeline_berth *berths = view.nodes[0].bookings;
        assert_string_equal(berths[over].budget, "a");
        assert_int_equal(berths[over].from_ms, from_ms);
        assert_int_equal(berths[over].until_ms, from_ms + HOUR_MS);
        assert_string_equal(berths[!over].budget, "");
        assert_string_equal(berths[!over].reason, "fans");
    }
    struct timeline_view view =
        ask_timeline(asker, (struct timeline_query){.since_ms = from_ms + 2 * HOUR_MS});
    assert_int_equal(view.nodes[0].n_bookings, 0);
    assert_int_equal(view.nodes[1].n_bookings, 1);
}

static bool count_record(void *count, struct bytes key, struct bytes value)
{
    (void)key, (void)value;
    return ++*(int *)count;
}

static int count_stays(struct lab *lab)
{
    int count = 0;
    records_scan(lab->records, (struct bytes){&(uint8_t){RECORD_STAY}, 1}, 1, count_record, &count);
    return count;
}

static void forgets_a_job_when_it_expires(void **state)
{
    struct asker *asker = *state;
    struct lab *lab = &asker->lab;
    lab_set_budget(lab, "a", WEIGHT_ONE);
    asker_submit(asker, LAB_ADMIN, "a", 16, 0, SECOND_MS);
    lab_wait(lab, MINUTE_MS);
    assert_int_equal(count_stays(lab), 2);
    lab_wait(lab, lab->state->cluster.settings.job_retention_ms);
    asker_submit(asker, LAB_ADMIN, "a", 1, 0, SECOND_MS);
    lab_wait(lab, MINUTE_MS);
    assert_int_equal(count_stays(lab), 1);
}

static const struct activity_point *point_at(const struct activity_view *view, int64_t at_ms)
{
    size_t i = 0;
    while (i + 1 < view->n_points && view->points[i + 1].at_ms <= at_ms)
        i++;
    return &view->points[i];
}

static void keeps_an_hour_of_activity_without_entries(void **state)
{
    struct asker *asker = *state;
    struct lab *lab = &asker->lab;
    lab_set_budget(lab, "a", WEIGHT_ONE);
    lab_wait(lab, 3 * HOUR_MS);
    int64_t began_ms = lab->now_ms;
    asker_submit(asker, LAB_ADMIN, "a", 8, HOUR_MS, 10 * MINUTE_MS);
    asker_submit(asker, LAB_ADMIN, "a", 6, 0, 0);
    asker_submit(asker, LAB_ADMIN, "a", 4, 0, 0);
    lab_wait(lab, 30 * MINUTE_MS);

    struct activity_view view = ask_activity(asker, 0);
    assert_in_range(view.n_points, ACTIVITY_POINTS_MAX / 2, ACTIVITY_POINTS_MAX);
    assert_int_equal(view.points[0].at_ms, lab->now_ms - HOUR_MS);
    assert_int_equal(view.points[view.n_points - 1].at_ms, lab->now_ms);
    const struct {
        int64_t minute;
        double allocated, unallocated, waiting;
    } expected[] = {{-20, 0, 0, 0}, {5, 8, 6, 1}, {20, 0, 10, 0}, {30, 0, 10, 0}};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        const struct activity_point *point =
            point_at(&view, began_ms + expected[i].minute * MINUTE_MS);
        assert_true(point->capacity == 16 && point->allocated == expected[i].allocated &&
                    point->unallocated == expected[i].unallocated &&
                    point->waiting_jobs == expected[i].waiting);
    }
    assert_int_equal(view.running_jobs, 2);
    assert_int_equal(view.n_nodes, 1);
    assert_int_equal(view.nodes[0].nodes, 2);
    assert_int_equal(ask_activity(asker, INT64_MAX).n_points, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ASKER_TEST(shows_the_past_the_present_and_a_promise),
        ASKER_TEST(pages_nodes_in_natural_order_and_keeps_the_latest_bars),
        ASKER_TEST(shows_bookings_before_and_after_their_time),
        ASKER_TEST(forgets_a_job_when_it_expires),
        ASKER_TEST(keeps_an_hour_of_activity_without_entries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
