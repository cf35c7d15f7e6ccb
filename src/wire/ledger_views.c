#include "wire/ledger_views.h"

static const struct field usage_query_fields[] = {
    FIELD(1, usage_query, since_ms),  FIELD(2, usage_query, until_ms),
    FIELD(3, usage_query, by_budget), FIELD(4, usage_query, by_user),
    FIELD(5, usage_query, by_pool),   LIST(6, usage_query, cuts_ms),
    FIELD(7, usage_query, budget),    FIELD(8, usage_query, user),
    FIELD(9, usage_query, pool),
};
SCHEMA(usage_query);

static const struct field usage_row_fields[] = {
    FIELD(1, usage_row, day, .flags = OMIT_IF_ZERO),
    FIELD(2, usage_row, from_ms, .flags = OMIT_IF_ZERO),
    FIELD(3, usage_row, to_ms, .flags = OMIT_IF_ZERO),
    FIELD(4, usage_row, budget, .flags = OMIT_IF_ZERO),
    FIELD(5, usage_row, budget_id, .flags = OMIT_IF_ZERO),
    FIELD(6, usage_row, user, .flags = OMIT_IF_ZERO),
    FIELD(7, usage_row, pool, .flags = OMIT_IF_ZERO),
    FIELD(8, usage_row, allocated_milli_gpu_ms),
    FIELD(9, usage_row, unallocated_milli_gpu_ms),
    FIELD(10, usage_row, refunded_milli_gpu_ms),
    FIELD(11, usage_row, charged_gpu_hours),
    FIELD(12, usage_row, unallocated_gpu_hours),
    FIELD(13, usage_row, refunded_gpu_hours),
    FIELD(14, usage_row, booked_milli_gpu_ms),
    FIELD(15, usage_row, in_bookings_milli_gpu_ms),
    FIELD(16, usage_row, booked_gpu_hours),
    FIELD(17, usage_row, in_bookings_gpu_hours),
    FIELD(18, usage_row, allocated_milli_core_ms),
    FIELD(19, usage_row, unallocated_milli_core_ms),
    FIELD(20, usage_row, refunded_milli_core_ms),
    FIELD(21, usage_row, charged_core_hours),
    FIELD(22, usage_row, unallocated_core_hours),
    FIELD(23, usage_row, refunded_core_hours),
};
SCHEMA(usage_row);

static const struct field usage_view_fields[] = {
    FIELD(1, usage_view, since_ms),
    FIELD(2, usage_view, until_ms, .flags = NULL_IF_ZERO),
    FIELD(3, usage_view, timezone, .flags = OMIT_IF_ZERO),
    FIELD(4, usage_view, seq),
    FIELD(5, usage_view, limited),
    FIELD(6, usage_view, total, .schema = &usage_row_schema),
    LIST(7, usage_view, rows, .schema = &usage_row_schema),
    FIELD(8, usage_view, now_ms),
};
SCHEMA(usage_view);

static const struct field owed_query_fields[] = {
    FIELD(1, owed_query, pool),
    FIELD(2, owed_query, since_ms),
    FIELD(3, owed_query, until_ms),
    FIELD(4, owed_query, step_ms),
};
SCHEMA(owed_query);

static const struct field waits_view_fields[] = {
    FIELD(1, waits_view, jobs),
    FIELD(2, waits_view, p50_ms, .flags = NULL_IF_NEGATIVE),
    FIELD(3, waits_view, p90_ms, .flags = NULL_IF_NEGATIVE),
    FIELD(4, waits_view, max_ms, .flags = NULL_IF_NEGATIVE),
};
SCHEMA(waits_view);

static const struct field owed_row_fields[] = {
    FIELD(1, owed_row, budget),
    FIELD(2, owed_row, budget_id),
    FIELD(3, owed_row, share),
    FIELD(4, owed_row, owed_gpu_hours),
    FIELD(5, owed_row, delivered_gpu_hours),
    FIELD(6, owed_row, owed_delivered_pct, .flags = NULL_IF_NEGATIVE),
    FIELD(7, owed_row, unallocated_gpu_hours),
    FIELD(8, owed_row, waits, .schema = &waits_view_schema),
    FIELD(9, owed_row, preemptions),
    FIELD(10, owed_row, owed_core_hours),
    FIELD(11, owed_row, delivered_core_hours),
    FIELD(12, owed_row, unallocated_core_hours),
};
SCHEMA(owed_row);

static const struct field timeline_point_fields[] = {
    FIELD(1, timeline_point, from_ms),
    FIELD(2, timeline_point, to_ms),
    FIELD(3, timeline_point, gpus),
    FIELD(4, timeline_point, wanted_gpus),
    FIELD(5, timeline_point, allocated_gpus),
    FIELD(6, timeline_point, unallocated_gpus),
    FIELD(7, timeline_point, waiting_jobs),
    FIELD(8, timeline_point, waits),
    FIELD(9, timeline_point, mean_wait_ms, .flags = NULL_IF_NEGATIVE),
    FIELD(10, timeline_point, cores),
    FIELD(11, timeline_point, wanted_cores),
    FIELD(12, timeline_point, allocated_cores),
    FIELD(13, timeline_point, unallocated_cores),
};
SCHEMA(timeline_point);

static const struct field owed_view_fields[] = {
    FIELD(1, owed_view, pool),
    FIELD(2, owed_view, since_ms),
    FIELD(3, owed_view, until_ms),
    FIELD(4, owed_view, capacity_gpu_hours),
    FIELD(5, owed_view, demand_over_capacity, .flags = NULL_IF_NEGATIVE),
    FIELD(6, owed_view, occupancy_pct, .flags = NULL_IF_NEGATIVE),
    FIELD(7, owed_view, unallocated_pct, .flags = NULL_IF_NEGATIVE),
    FIELD(8, owed_view, owed_delivered_pct, .flags = NULL_IF_NEGATIVE),
    FIELD(9, owed_view, worst_team_pct, .flags = NULL_IF_NEGATIVE),
    FIELD(10, owed_view, waits, .schema = &waits_view_schema),
    FIELD(11, owed_view, debug_waits, .schema = &waits_view_schema),
    FIELD(12, owed_view, preemptions),
    FIELD(13, owed_view, waiting_now),
    LIST(14, owed_view, budgets, .schema = &owed_row_schema),
    LIST(15, owed_view, timeline, .schema = &timeline_point_schema),
    FIELD(16, owed_view, unit, .labels = unit_labels),
    FIELD(17, owed_view, capacity_core_hours),
};
SCHEMA(owed_view);

static const struct field window_row_fields[] = {
    FIELD(1, window_row, pool),      FIELD(2, window_row, budget),       FIELD(3, window_row, user),
    FIELD(4, window_row, budget_id), FIELD(5, window_row, milli_gpu_ms),
};
SCHEMA(window_row);

static const struct field windows_view_fields[] = {
    FIELD(1, windows_view, seq),
    FIELD(2, windows_view, hash),
    FIELD(3, windows_view, now_ms),
    LIST(4, windows_view, rows, .schema = &window_row_schema),
};
SCHEMA(windows_view);

static const struct field workload_query_fields[] = {
    FIELD(1, workload_query, pool),
    FIELD(2, workload_query, since_ms),
    FIELD(3, workload_query, after),
};
SCHEMA(workload_query);

static const struct field workload_job_fields[] = {
    FIELD(1, workload_job, id),
    FIELD(2, workload_job, budget),
    FIELD(3, workload_job, ready_ms),
    FIELD(4, workload_job, milli_gpus),
    FIELD(5, workload_job, min_runtime_ms),
    FIELD(6, workload_job, priority),
    FIELD(7, workload_job, ran_ms),
    FIELD(8, workload_job, ended),
    FIELD(9, workload_job, milli_cpus),
    FIELD(10, workload_job, nodes),
};
SCHEMA(workload_job);

static const struct field workload_page_fields[] = {
    LIST(1, workload_page, jobs, .schema = &workload_job_schema),
    FIELD(2, workload_page, next),
    FIELD(3, workload_page, now_ms),
    FIELD(4, workload_page, kept_since_ms),
};
SCHEMA(workload_page);
