#include "wire/board_views.h"

static const char *const bar_kind_labels[] = {"ended", "live", "pinned", "promised", NULL};

static const struct field activity_query_fields[] = {
    FIELD(1, activity_query, pool),
    FIELD(2, activity_query, since_ms),
};
SCHEMA(activity_query);

static const struct field activity_point_fields[] = {
    FIELD(1, activity_point, at_ms),        FIELD(2, activity_point, capacity),
    FIELD(3, activity_point, allocated),    FIELD(4, activity_point, unallocated),
    FIELD(5, activity_point, waiting_jobs),
};
static SCHEMA(activity_point);

static const struct field status_count_fields[] = {
    FIELD(1, status_count, state, .labels = node_status_labels),
    FIELD(2, status_count, nodes),
};
static SCHEMA(status_count);

static const struct field activity_view_fields[] = {
    FIELD(1, activity_view, pool),
    FIELD(2, activity_view, now_ms),
    FIELD(3, activity_view, began_ms, .flags = NULL_IF_ZERO),
    FIELD(4, activity_view, running_jobs),
    FIELD(5, activity_view, promised_jobs),
    LIST(6, activity_view, nodes, .schema = &status_count_schema),
    LIST(7, activity_view, points, .schema = &activity_point_schema),
    FIELD(8, activity_view, unit, .labels = unit_labels),
};
SCHEMA(activity_view);

static const struct field timeline_query_fields[] = {
    FIELD(1, timeline_query, pool),   FIELD(2, timeline_query, since_ms),
    FIELD(3, timeline_query, search), FIELD(4, timeline_query, after),
    FIELD(5, timeline_query, limit),
};
SCHEMA(timeline_query);

static const struct field timeline_bar_fields[] = {
    FIELD(1, timeline_bar, kind, .labels = bar_kind_labels),
    FIELD(2, timeline_bar, job),
    FIELD(3, timeline_bar, attempt, .flags = NULL_IF_ZERO),
    FIELD(4, timeline_bar, name),
    FIELD(5, timeline_bar, budget),
    FIELD(6, timeline_bar, user),
    FIELD(7, timeline_bar, milli_size, .flags = THOUSANDTHS),
    LIST(8, timeline_bar, devices),
    FIELD(9, timeline_bar, allocated),
    FIELD(10, timeline_bar, start_ms),
    FIELD(11, timeline_bar, protected_until_ms, .flags = NULL_IF_ZERO),
    FIELD(12, timeline_bar, end_ms, .flags = NULL_IF_ZERO),
    FIELD(13, timeline_bar, outcome, .flags = NULL_IF_ZERO, .labels = outcome_labels),
};
static SCHEMA(timeline_bar);

static const struct field timeline_berth_fields[] = {
    FIELD(1, timeline_berth, booking),
    FIELD(2, timeline_berth, name, .flags = NULL_IF_ZERO),
    FIELD(3, timeline_berth, budget, .flags = NULL_IF_ZERO),
    FIELD(4, timeline_berth, reason, .flags = NULL_IF_ZERO),
    FIELD(5, timeline_berth, from_ms),
    FIELD(6, timeline_berth, until_ms),
};
static SCHEMA(timeline_berth);

static const struct field timeline_row_fields[] = {
    FIELD(1, timeline_row, name),
    FIELD(2, timeline_row, state, .labels = node_status_labels),
    FIELD(3, timeline_row, milli_size, .flags = THOUSANDTHS),
    FIELD(4, timeline_row, reason, .flags = NULL_IF_ZERO),
    FIELD(5, timeline_row, empty_by_ms, .flags = NULL_IF_ZERO),
    FIELD(6, timeline_row, cut_ms, .flags = NULL_IF_ZERO),
    LIST(7, timeline_row, bars, .schema = &timeline_bar_schema),
    LIST(8, timeline_row, bookings, .schema = &timeline_berth_schema),
    FIELD(9, timeline_row, interruptible),
};
static SCHEMA(timeline_row);

static const struct field timeline_view_fields[] = {
    FIELD(1, timeline_view, pool),
    FIELD(2, timeline_view, now_ms),
    FIELD(3, timeline_view, began_ms, .flags = NULL_IF_ZERO),
    FIELD(4, timeline_view, matching),
    FIELD(5, timeline_view, skipped),
    LIST(6, timeline_view, nodes, .schema = &timeline_row_schema),
    FIELD(7, timeline_view, next, .flags = NULL_IF_ZERO),
    FIELD(8, timeline_view, unit, .labels = unit_labels),
};
SCHEMA(timeline_view);
