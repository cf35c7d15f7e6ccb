#include "wire/views.h"

const char *const node_status_labels[] = {
    "new",    "up",        "draining", "drained",     "unreachable", "lost",
    "faulty", "repairing", "evicted",  "maintenance", NULL,
};

static const struct field jobs_query_fields[] = {
    FIELD(1, jobs_query, all),     FIELD(2, jobs_query, after),         FIELD(3, jobs_query, limit),
    FIELD(4, jobs_query, budget),  FIELD(5, jobs_query, user),          FIELD(6, jobs_query, pool),
    FIELD(7, jobs_query, states),  FIELD(8, jobs_query, name),          FIELD(9, jobs_query, array),
    FIELD(10, jobs_query, search), FIELD(11, jobs_query, newest_first),
};
SCHEMA(jobs_query);

static const struct field option_view_fields[] = {
    FIELD(1, option_view, pool),
    FIELD(2, option_view, milli_gpus, .flags = THOUSANDTHS),
    FIELD(3, option_view, nodes),
    FIELD(4, option_view, milli_cores, .flags = THOUSANDTHS),
};
static SCHEMA(option_view);

static const struct field job_summary_fields[] = {
    FIELD(1, job_summary, id),
    FIELD(2, job_summary, name),
    FIELD(3, job_summary, state, .labels = job_state_labels),
    FIELD(4, job_summary, budget),
    FIELD(5, job_summary, user),
    FIELD(6, job_summary, pool),
    FIELD(7, job_summary, milli_gpus, .flags = THOUSANDTHS),
    FIELD(8, job_summary, nodes),
    FIELD(9, job_summary, priority),
    FIELD(10, job_summary, min_runtime_ms),
    FIELD(11, job_summary, submit_ms),
    FIELD(12, job_summary, start_ms, .flags = NULL_IF_ZERO),
    FIELD(13, job_summary, end_ms, .flags = NULL_IF_ZERO),
    FIELD(14, job_summary, protected_until_ms, .flags = NULL_IF_ZERO),
    FIELD(15, job_summary, promised_start_ms, .flags = NULL_IF_ZERO),
    FIELD(16, job_summary, exit_code, .flags = NULL_IF_NEGATIVE),
    FIELD(17, job_summary, preemptions),
    FIELD(18, job_summary, held),
    FIELD(19, job_summary, array, .flags = NULL_IF_ZERO),
    FIELD(20, job_summary, array_index, .flags = NULL_IF_NEGATIVE),
    FIELD(21, job_summary, idle_ms, .flags = NULL_IF_NEGATIVE),
    FIELD(22, job_summary, idle),
    FIELD(23, job_summary, awaited_node, .flags = NULL_IF_ZERO),
    FIELD(24, job_summary, begin_ms, .flags = NULL_IF_ZERO),
    FIELD(25, job_summary, start_by_ms, .flags = NULL_IF_ZERO),
    FIELD(26, job_summary, booking, .flags = NULL_IF_ZERO),
    LIST(27, job_summary, options, .flags = OMIT_IF_ZERO, .schema = &option_view_schema),
    FIELD(28, job_summary, milli_cores, .flags = THOUSANDTHS),
};
SCHEMA(job_summary);

static const struct field jobs_page_fields[] = {
    LIST(1, jobs_page, jobs, .schema = &job_summary_schema),
    FIELD(2, jobs_page, next, .flags = NULL_IF_ZERO),
    FIELD(3, jobs_page, now_ms),
    FIELD(4, jobs_page, last_job),
};
SCHEMA(jobs_page);

static const struct field job_query_fields[] = {
    FIELD(1, job_query, job),
    FIELD(2, job_query, until_ended),
    FIELD(3, job_query, after_version),
};
SCHEMA(job_query);

static const struct field attempt_view_fields[] = {
    FIELD(1, attempt_view, attempt),
    LIST(2, attempt_view, nodes),
    FIELD(3, attempt_view, start_ms, .flags = NULL_IF_ZERO),
    FIELD(4, attempt_view, stop_ms, .flags = NULL_IF_ZERO),
    FIELD(5, attempt_view, end_ms, .flags = NULL_IF_ZERO),
    FIELD(6, attempt_view, outcome, .flags = NULL_IF_ZERO, .labels = outcome_labels),
    FIELD(7, attempt_view, exit_code, .flags = NULL_IF_NEGATIVE),
    FIELD(8, attempt_view, reason, .flags = NULL_IF_ZERO),
    FIELD(9, attempt_view, pool),
    FIELD(10, attempt_view, milli_gpus, .flags = THOUSANDTHS),
};
SCHEMA(attempt_view);

static const struct field job_view_fields[] = {
    FIELD(1, job_view, id),
    FIELD(2, job_view, name),
    FIELD(3, job_view, state, .labels = job_state_labels),
    FIELD(4, job_view, reason, .flags = NULL_IF_ZERO),
    FIELD(5, job_view, exit_code, .flags = NULL_IF_NEGATIVE),
    FIELD(6, job_view, budget),
    FIELD(7, job_view, user),
    FIELD(8, job_view, pool),
    FIELD(9, job_view, milli_gpus, .flags = THOUSANDTHS),
    FIELD(10, job_view, nodes),
    FIELD(11, job_view, milli_cpus, .flags = THOUSANDTHS | NULL_IF_ZERO),
    FIELD(12, job_view, memory_mib, .flags = NULL_IF_ZERO),
    FIELD(13, job_view, priority),
    FIELD(14, job_view, min_runtime_ms),
    FIELD(15, job_view, grace_ms),
    FIELD(16, job_view, time_limit_ms, .flags = NULL_IF_ZERO),
    FIELD(17, job_view, no_resume),
    FIELD(18, job_view, submit_ms),
    FIELD(19, job_view, end_ms, .flags = NULL_IF_ZERO),
    FIELD(20, job_view, protected_until_ms, .flags = NULL_IF_ZERO),
    FIELD(21, job_view, promised_start_ms, .flags = NULL_IF_ZERO),
    FIELD(22, job_view, preemptions),
    LIST(23, job_view, command, .flags = NULL_IF_ZERO),
    FIELD(24, job_view, directory, .flags = NULL_IF_ZERO),
    LIST(25, job_view, attempts, .schema = &attempt_view_schema),
    FIELD(26, job_view, version, .flags = HIDDEN),
    FIELD(27, job_view, now_ms, .flags = HIDDEN),
    FIELD(28, job_view, retries),
    FIELD(29, job_view, failures),
    FIELD(30, job_view, held),
    LIST(31, job_view, after, .schema = &dependency_schema),
    FIELD(32, job_view, array, .flags = NULL_IF_ZERO),
    FIELD(33, job_view, array_index, .flags = NULL_IF_NEGATIVE),
    FIELD(34, job_view, output, .flags = NULL_IF_ZERO),
    FIELD(35, job_view, error, .flags = NULL_IF_ZERO),
    FIELD(36, job_view, terminal),
    FIELD(37, job_view, idle_ms, .flags = NULL_IF_NEGATIVE),
    FIELD(38, job_view, idle),
    FIELD(39, job_view, awaited_node, .flags = NULL_IF_ZERO),
    FIELD(40, job_view, on_lost),
    FIELD(41, job_view, signal, .flags = NULL_IF_ZERO),
    FIELD(42, job_view, warning_ms, .flags = NULL_IF_ZERO),
    FIELD(43, job_view, launcher, .flags = NULL_IF_ZERO),
    LIST(44, job_view, require),
    FIELD(45, job_view, within, .flags = NULL_IF_ZERO),
    FIELD(46, job_view, begin_ms, .flags = NULL_IF_ZERO),
    FIELD(47, job_view, start_by_ms, .flags = NULL_IF_ZERO),
    FIELD(48, job_view, booking, .flags = NULL_IF_ZERO),
    LIST(49, job_view, options, .schema = &option_view_schema),
    FIELD(50, job_view, option, .flags = NULL_IF_ZERO),
    FIELD(51, job_view, gpu_memory_mib, .flags = NULL_IF_ZERO),
    FIELD(52, job_view, gpu_allowance_mib, .flags = NULL_IF_ZERO),
    FIELD(53, job_view, placement, .labels = placement_labels),
};
SCHEMA(job_view);

static const struct field budgets_query_fields[] = {
    FIELD(1, budgets_query, pool),
};
SCHEMA(budgets_query);

static const struct field budget_view_fields[] = {
    FIELD(1, budget_view, budget),
    FIELD(2, budget_view, weight, .flags = MILLIONTHS),
    FIELD(3, budget_view, share),
    FIELD(4, budget_view, standing, .flags = NULL_IF_NEGATIVE),
    FIELD(5, budget_view, pool),
    FIELD(6, budget_view, used_gpu_hours),
    FIELD(7, budget_view, granted_gpu_hours),
    FIELD(8, budget_view, milli_gpus_allocated, .flags = THOUSANDTHS),
    FIELD(9, budget_view, milli_gpus_unallocated, .flags = THOUSANDTHS),
    FIELD(10, budget_view, queued),
    FIELD(11, budget_view, leaf),
    FIELD(12, budget_view, share_on_loan),
    FIELD(13, budget_view, usual_weight, .flags = MILLIONTHS),
    LIST(14, budget_view, overridden_in, .flags = HIDDEN),
    FIELD(15, budget_view, milli_guarantee, .flags = THOUSANDTHS | NULL_IF_NEGATIVE),
    FIELD(16, budget_view, milli_limit, .flags = THOUSANDTHS | NULL_IF_NEGATIVE),
    FIELD(17, budget_view, milli_limit_in_force, .flags = THOUSANDTHS | NULL_IF_NEGATIVE),
    FIELD(18, budget_view, unit, .labels = unit_labels),
    FIELD(19, budget_view, used_core_hours),
    FIELD(20, budget_view, granted_core_hours),
    FIELD(21, budget_view, milli_cores_allocated, .flags = THOUSANDTHS),
    FIELD(22, budget_view, milli_cores_unallocated, .flags = THOUSANDTHS),
};
SCHEMA(budget_view);

static const struct field loan_view_fields[] = {
    FIELD(1, loan_view, id),
    FIELD(2, loan_view, from),
    FIELD(3, loan_view, to),
    FIELD(4, loan_view, share, .flags = MILLIONTHS),
    FIELD(5, loan_view, only_in, .flags = NULL_IF_ZERO),
    FIELD(6, loan_view, pool),
    FIELD(7, loan_view, pool_share),
    FIELD(8, loan_view, gpu_hours_a_week),
    FIELD(9, loan_view, start_ms),
    FIELD(10, loan_view, until_ms),
    FIELD(11, loan_view, by),
    FIELD(12, loan_view, core_hours_a_week),
};
SCHEMA(loan_view);

static const struct field budgets_view_fields[] = {
    LIST(1, budgets_view, budgets, .schema = &budget_view_schema),
    FIELD(2, budgets_view, window_ms),
    LIST(3, budgets_view, loans, .schema = &loan_view_schema),
    FIELD(4, budgets_view, now_ms),
    FIELD(5, budgets_view, guarantees_short),
};
SCHEMA(budgets_view);

static const struct field pool_view_fields[] = {
    FIELD(1, pool_view, name),
    FIELD(2, pool_view, site, .flags = NULL_IF_ZERO),
    FIELD(3, pool_view, window_ms),
    FIELD(4, pool_view, grace_ms),
    FIELD(5, pool_view, nodes),
    FIELD(6, pool_view, milli_gpus, .flags = THOUSANDTHS),
    FIELD(7, pool_view, milli_gpus_used, .flags = THOUSANDTHS),
    FIELD(8, pool_view, queued),
    FIELD(9, pool_view, auto_drain, .flags = MILLIONTHS),
    FIELD(10, pool_view, probation_ms),
    FIELD(11, pool_view, idle_after_ms),
    LIST(12, pool_view, topology),
    FIELD(13, pool_view, unit, .labels = unit_labels),
    FIELD(14, pool_view, placement, .labels = placement_labels),
    FIELD(15, pool_view, milli_cores, .flags = THOUSANDTHS),
    FIELD(16, pool_view, milli_cores_used, .flags = THOUSANDTHS),
    FIELD(17, pool_view, shell_runtime_ms),
    FIELD(18, pool_view, scaling, .schema = &scaling_view_schema),
};
SCHEMA(pool_view);

static const struct field pools_view_fields[] = {
    LIST(1, pools_view, pools, .schema = &pool_view_schema),
};
SCHEMA(pools_view);

static const struct field nodes_query_fields[] = {
    FIELD(1, nodes_query, name),
    FIELD(2, nodes_query, after),
    FIELD(3, nodes_query, limit),
    FIELD(4, nodes_query, pool),
};
SCHEMA(nodes_query);

static const struct field gpu_view_fields[] = {
    FIELD(1, gpu_view, number),
    FIELD(2, gpu_view, uuid, .flags = NULL_IF_ZERO),
    FIELD(3, gpu_view, model, .flags = NULL_IF_ZERO),
    FIELD(4, gpu_view, memory_mib, .flags = NULL_IF_ZERO),
    FIELD(5, gpu_view, memory_mib_used, .flags = NULL_IF_NEGATIVE),
    FIELD(6, gpu_view, utilisation, .flags = NULL_IF_NEGATIVE),
    FIELD(7, gpu_view, idle_ms, .flags = NULL_IF_NEGATIVE),
    FIELD(8, gpu_view, broken),
    LIST(9, gpu_view, jobs),
    FIELD(10, gpu_view, milli_held, .flags = THOUSANDTHS),
};
static SCHEMA(gpu_view);

static const struct field node_view_fields[] = {
    FIELD(1, node_view, name),
    FIELD(2, node_view, pool),
    FIELD(3, node_view, state, .labels = node_status_labels),
    FIELD(4, node_view, milli_gpus, .flags = THOUSANDTHS),
    FIELD(5, node_view, milli_gpus_used, .flags = THOUSANDTHS),
    FIELD(6, node_view, milli_cpus, .flags = THOUSANDTHS),
    FIELD(7, node_view, milli_cpus_used, .flags = THOUSANDTHS),
    FIELD(8, node_view, memory_mib),
    FIELD(9, node_view, memory_mib_used),
    FIELD(10, node_view, jobs),
    FIELD(11, node_view, host),
    FIELD(12, node_view, reason, .flags = NULL_IF_ZERO),
    FIELD(13, node_view, empty_by_ms, .flags = NULL_IF_ZERO),
    FIELD(14, node_view, promised_to, .flags = NULL_IF_ZERO),
    FIELD(15, node_view, limits_enforced),
    FIELD(16, node_view, unenforced, .flags = NULL_IF_ZERO),
    FIELD(17, node_view, fault, .flags = NULL_IF_ZERO),
    FIELD(18, node_view, auto_drained),
    FIELD(19, node_view, outlook, .flags = NULL_IF_ZERO),
    FIELD(20, node_view, suspected_until_ms, .flags = NULL_IF_ZERO),
    FIELD(21, node_view, waiting_jobs),
    FIELD(22, node_view, gpu_model, .flags = NULL_IF_ZERO),
    FIELD(23, node_view, gpu_memory_mib, .flags = NULL_IF_ZERO),
    FIELD(24, node_view, gpu_utilisation, .flags = NULL_IF_NEGATIVE),
    LIST(25, node_view, devices, .flags = OMIT_IF_ZERO, .schema = &gpu_view_schema),
    LIST(26, node_view, labels),
    FIELD(27, node_view, interruptible),
    FIELD(28, node_view, evicted_ms, .flags = NULL_IF_ZERO),
    FIELD(29, node_view, booking, .flags = NULL_IF_ZERO),
    FIELD(30, node_view, booked_from_ms, .flags = NULL_IF_ZERO),
    FIELD(31, node_view, booked_until_ms, .flags = NULL_IF_ZERO),
    FIELD(32, node_view, provider, .flags = NULL_IF_ZERO),
};
SCHEMA(node_view);

static const struct field nodes_view_fields[] = {
    LIST(1, nodes_view, nodes, .schema = &node_view_schema),
    FIELD(2, nodes_view, now_ms),
    FIELD(3, nodes_view, next, .flags = NULL_IF_ZERO),
};
SCHEMA(nodes_view);

static const struct field replica_view_fields[] = {
    FIELD(1, replica_view, name),
    FIELD(2, replica_view, address),
    FIELD(3, replica_view, site),
    FIELD(4, replica_view, role),
    FIELD(5, replica_view, applied_index, .flags = NULL_IF_NEGATIVE),
    FIELD(6, replica_view, lag, .flags = NULL_IF_NEGATIVE),
    FIELD(7, replica_view, checkpoint_index, .flags = NULL_IF_NEGATIVE),
    FIELD(8, replica_view, transfers, .flags = NULL_IF_NEGATIVE),
    FIELD(9, replica_view, id),
    FIELD(10, replica_view, stage),
    FIELD(11, replica_view, voter),
    FIELD(12, replica_view, round_trip_ms, .flags = NULL_IF_NEGATIVE),
    FIELD(13, replica_view, http, .flags = NULL_IF_ZERO),
};
SCHEMA(replica_view);

static const struct field cluster_view_fields[] = {
    FIELD(1, cluster_view, leader, .flags = NULL_IF_ZERO),
    FIELD(2, cluster_view, term),
    LIST(3, cluster_view, replicas, .schema = &replica_view_schema),
    FIELD(4, cluster_view, cluster),
    FIELD(5, cluster_view, answered_by),
    FIELD(6, cluster_view, now_ms),
    FIELD(7, cluster_view, settings, .schema = &cluster_settings_schema),
    FIELD(8, cluster_view, leader_site, .flags = NULL_IF_ZERO),
    FIELD(9, cluster_view, election_timeout_ms),
};
SCHEMA(cluster_view);

static const struct field ledger_query_fields[] = {
    FIELD(1, ledger_query, after),
    FIELD(2, ledger_query, until),
    FIELD(3, ledger_query, since_ms),
    FIELD(4, ledger_query, until_ms),
};
SCHEMA(ledger_query);

static const struct field ledger_page_fields[] = {
    FIELD(1, ledger_page, lines),     FIELD(2, ledger_page, last),  FIELD(3, ledger_page, head),
    FIELD(4, ledger_page, head_hash), FIELD(5, ledger_page, until),
};
SCHEMA(ledger_page);

static const struct field digest_query_fields[] = {
    FIELD(1, digest_query, from),
};
SCHEMA(digest_query);

static const struct field digest_page_fields[] = {
    FIELD(1, digest_page, index, .flags = NULL_IF_ZERO),
    FIELD(2, digest_page, from),
    FIELD(3, digest_page, next, .flags = NULL_IF_ZERO),
    FIELD(4, digest_page, records),
    FIELD(5, digest_page, sha256),
};
SCHEMA(digest_page);

static const struct field why_view_fields[] = {
    FIELD(1, why_view, id, .flags = NULL_IF_ZERO),
    FIELD(2, why_view, state, .labels = job_state_labels),
    FIELD(3, why_view, cause),
    FIELD(4, why_view, answer),
    FIELD(5, why_view, promised_start_ms, .flags = NULL_IF_ZERO),
    FIELD(6, why_view, estimated_start_ms, .flags = NULL_IF_ZERO),
};
SCHEMA(why_view);
