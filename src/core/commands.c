#include "core/commands.h"

const char *const ground_labels[] = {
    "unallocated",   "standing", "priority",  "promise", "debug",
    "consolidation", "booking",  "guarantee", "limit",   NULL,
};

static const struct field receipt_fields[] = {
    FIELD(1, receipt, id),       FIELD(2, receipt, at_ms), FIELD(3, receipt, note),
    FIELD(4, receipt, identity), FIELD(5, receipt, key),   FIELD(6, receipt, nonce),
};
SCHEMA(receipt);

static const struct field cluster_init_fields[] = {
    FIELD(1, cluster_init, administrator),
    FIELD(2, cluster_init, nonce),
    FIELD(3, cluster_init, unix_user),
};
SCHEMA(cluster_init);

static const struct field cluster_settings_fields[] = {
    FIELD(1, cluster_settings, job_retention_ms),
    FIELD(2, cluster_settings, node_silence_ms),
    FIELD(3, cluster_settings, launch_deadline_ms),
};
SCHEMA(cluster_settings);

static const struct field user_add_fields[] = {
    FIELD(1, user_add, name),          FIELD(2, user_add, unix_user), LIST(3, user_add, budgets),
    FIELD(4, user_add, administrator), FIELD(5, user_add, auditor),   LIST(6, user_add, manages),
};
SCHEMA(user_add);

static const struct field node_add_fields[] = {
    FIELD(1, node_add, name),
    FIELD(2, node_add, pool),
};
SCHEMA(node_add);

static const struct field pool_set_fields[] = {
    FIELD(1, pool_set, name),
    FIELD(2, pool_set, site),
    FIELD(3, pool_set, window_ms),
    FIELD(4, pool_set, grace_ms),
    FIELD(5, pool_set, has_auto_drain),
    FIELD(6, pool_set, auto_drain),
    FIELD(7, pool_set, probation_ms),
    FIELD(8, pool_set, idle_after_ms),
    LIST(9, pool_set, topology),
    FIELD(10, pool_set, has_unit),
    FIELD(11, pool_set, unit),
    FIELD(12, pool_set, placement),
    FIELD(13, pool_set, shell_runtime_ms),
};
SCHEMA(pool_set);

static const struct field budget_weight_fields[] = {
    FIELD(1, budget_weight, budget),
    FIELD(2, budget_weight, weight, .flags = MILLIONTHS),
    FIELD(3, budget_weight, keeps_weight, .flags = HIDDEN),
    FIELD(4, budget_weight, has_guarantee, .flags = HIDDEN),
    FIELD(5, budget_weight, has_limit, .flags = HIDDEN),
    FIELD(6, budget_weight, guarantee, .flags = HIDDEN),
    FIELD(7, budget_weight, limit, .flags = HIDDEN),
};
SCHEMA(budget_weight);

static const struct field budget_set_fields[] = {
    LIST(1, budget_set, budgets, .schema = &budget_weight_schema),
    FIELD(2, budget_set, pool),
    FIELD(3, budget_set, prune),
};
SCHEMA(budget_set);

static const struct field launch_fields[] = {
    LIST(1, launch, arguments),    FIELD(2, launch, directory),
    FIELD(3, launch, output),      FIELD(4, launch, error),
    FIELD(5, launch, terminal),    FIELD(6, launch, rows),
    FIELD(7, launch, columns),     FIELD(8, launch, has_umask),
    FIELD(9, launch, umask),       FIELD(10, launch, stop_signal),
    FIELD(11, launch, warning_ms), FIELD(12, launch, launcher),
    LIST(13, launch, aliases),     FIELD(14, launch, warning_is_advice),
    FIELD(15, launch, truncation),
};
SCHEMA(launch);

static const struct field moment_fields[] = {FIELD(1, moment, at_ms), FIELD(2, moment, in_ms)};
static SCHEMA(moment);

static const struct field job_size_fields[] = {
    FIELD(1, job_size, milli_gpus),
    FIELD(2, job_size, nodes),
};
SCHEMA(job_size);

static const struct field submit_fields[] = {
    FIELD(1, submit, name),
    FIELD(2, submit, budget),
    FIELD(3, submit, pool),
    FIELD(4, submit, milli_gpus),
    FIELD(5, submit, nodes),
    FIELD(6, submit, milli_cpus),
    FIELD(7, submit, memory_mib),
    FIELD(8, submit, min_runtime_ms),
    FIELD(9, submit, has_grace),
    FIELD(10, submit, grace_ms),
    FIELD(11, submit, time_limit_ms),
    FIELD(12, submit, priority),
    FIELD(13, submit, no_resume),
    FIELD(14, submit, launch, .schema = &launch_schema),
    FIELD(15, submit, environment),
    FIELD(16, submit, script),
    FIELD(17, submit, retries),
    FIELD(18, submit, held),
    LIST(19, submit, after, .schema = &dependency_schema),
    LIST(20, submit, array),
    FIELD(21, submit, array_limit),
    FIELD(22, submit, wait_if_lost),
    FIELD(23, submit, gpu_memory_mib),
    FIELD(24, submit, placement),
    LIST(25, submit, require),
    FIELD(26, submit, within),
    FIELD(27, submit, begin, .schema = &moment_schema),
    FIELD(28, submit, start_by, .schema = &moment_schema),
    FIELD(29, submit, reservation),
    LIST(30, submit, other_sizes, .schema = &job_size_schema),
    FIELD(31, submit, exclusive),
    FIELD(32, submit, all_memory),
    FIELD(33, submit, singleton),
};
SCHEMA(submit);

static const struct field cancel_fields[] = {
    LIST(1, cancel, jobs),
    FIELD(2, cancel, force),
    FIELD(3, cancel, reason),
};
SCHEMA(cancel);

static const struct field node_join_fields[] = {
    FIELD(1, node_join, gpus),
    FIELD(2, node_join, milli_cpus),
    FIELD(3, node_join, memory_mib),
    FIELD(4, node_join, host),
    LIST(5, node_join, devices, .schema = &gpu_info_schema),
    FIELD(6, node_join, unenforced),
    FIELD(7, node_join, instance),
    LIST(8, node_join, labels),
    FIELD(9, node_join, interruptible),
    FIELD(10, node_join, gpu_memory_mib),
};
SCHEMA(node_join);

static const struct field report_fields[] = {
    FIELD(1, report, job),       FIELD(2, report, attempt),        FIELD(3, report, started),
    FIELD(4, report, age_ms),    FIELD(5, report, ran_ms),         FIELD(6, report, noticed),
    FIELD(7, report, notice_ms), FIELD(8, report, ending),         FIELD(9, report, exit_code),
    FIELD(10, report, detail),   FIELD(11, report, port),          FIELD(12, report, suspect),
    FIELD(13, report, failing),  FIELD(14, report, out_of_memory), FIELD(15, report, unsure),
    FIELD(16, report, requeue),
};
SCHEMA(report);

static const struct field node_report_fields[] = {
    LIST(1, node_report, reports, .schema = &report_schema),
};
SCHEMA(node_report);

static const struct field node_drain_fields[] = {
    FIELD(1, node_drain, name),
    FIELD(2, node_drain, reason),
};
SCHEMA(node_drain);

static const struct field node_lost_fields[] = {
    FIELD(1, node_lost, node),
};
SCHEMA(node_lost);

static const struct field victim_fields[] = {
    FIELD(1, victim, job),
    FIELD(2, victim, attempt),
    FIELD(3, victim, ground),
};
SCHEMA(victim);

static const struct field place_fields[] = {
    FIELD(1, place, job),
    LIST(2, place, nodes),
    LIST(3, place, victims, .schema = &victim_schema),
    FIELD(4, place, option),
};
SCHEMA(place);

static const struct field refund_fields[] = {
    FIELD(1, refund, job),
    FIELD(2, refund, attempt),
    FIELD(3, refund, reason),
};
SCHEMA(refund);

static const struct field stop_fields[] = {
    FIELD(1, stop, job),
    FIELD(2, stop, attempt),
    FIELD(3, stop, outcome),
    FIELD(4, stop, for_job),
};
SCHEMA(stop);

static const struct field promise_fields[] = {
    FIELD(1, promise, job),
    LIST(2, promise, nodes),
    FIELD(3, promise, due_ms),
    FIELD(4, promise, option),
};
SCHEMA(promise);

const char *const condition_labels[] = {"ok", "any", "failed", "started", NULL};

static const struct field dependency_fields[] = {
    FIELD(1, dependency, job),
    FIELD(2, dependency, condition, .labels = condition_labels),
};
SCHEMA(dependency);

static const struct field update_fields[] = {
    FIELD(1, update, job),
    FIELD(2, update, fields),
    FIELD(3, update, values, .schema = &submit_schema),
};
SCHEMA(update);
