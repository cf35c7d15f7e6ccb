#include "core/claim.h"

#include "core/check.h"
#include "core/report.h"

static const struct field claim_fields[] = {
    FIELD(1, claim, report, .schema = &report_schema),
    FIELD(2, claim, stop, .labels = outcome_labels),
    FIELD(3, claim, rank),
    FIELD(4, claim, nodes),
    LIST(5, claim, devices),
    FIELD(6, claim, milli_gpus),
    FIELD(7, claim, milli_cpus),
    FIELD(8, claim, memory_mib),
    FIELD(9, claim, min_runtime_ms),
    FIELD(10, claim, grace_ms),
    FIELD(11, claim, time_limit_ms),
    FIELD(12, claim, name),
    FIELD(13, claim, budget),
    FIELD(14, claim, user),
    FIELD(15, claim, node),
    FIELD(16, claim, missing),
    FIELD(17, claim, runs_once),
};
SCHEMA(claim);

static const struct field census_fields[] = {LIST(1, census, claims, .schema = &claim_schema)};
SCHEMA(census);

static const struct field reconcile_fields[] = {
    FIELD(1, reconcile, job),
    FIELD(2, reconcile, attempt),
    FIELD(3, reconcile, superseded),
    LIST(4, reconcile, claims, .schema = &claim_schema),
};
SCHEMA(reconcile);

bool claim_check(const struct claim *claim, struct error *error)
{
    return report_check(&(struct node_report){.reports = &claim->report, .n_reports = 1}, error) &&
           check_size("a detail", claim->report.detail, REASON_BYTES_MAX, error) &&
           check_range("a job's id", claim->report.job, 1, INT64_MAX, error) &&
           check_range("an attempt", claim->report.attempt, 1, CLUSTER_TIME_MAX_MS, error) &&
           (label_find(outcome_labels, label_of(outcome_labels, claim->stop)) >= 0 ||
            REFUSE(error, "there is no outcome %" PRId64, claim->stop)) &&
           check_range("a rank", claim->rank, 0, GANG_NODES_MAX - 1, error) &&
           check_range("a number of nodes", claim->nodes, 0, GANG_NODES_MAX, error) &&
           check_range("a number of GPUs", (int64_t)claim->n_devices, 0, NODE_GPUS_MAX, error) &&
           check_range("a share of GPUs", claim->milli_gpus, 0, NODE_GPUS_MAX * WHOLE_GPU, error) &&
           check_range("a share of CPUs", claim->milli_cpus, 0, NODE_MILLI_CPUS_MAX, error) &&
           check_range("a share of memory", claim->memory_mib, 0, NODE_MEMORY_MIB_MAX, error) &&
           check_duration("a minimum runtime", claim->min_runtime_ms, 0, SHELL_RUNTIME_MAX_MS,
                          error) &&
           check_duration("a grace", claim->grace_ms, 0, GRACE_MAX_MS, error) &&
           check_duration("a time limit", claim->time_limit_ms, 0, DURATION_MAX_MS, error) &&
           check_size("a job's name", claim->name, JOB_NAME_BYTES_MAX, error) &&
           check_size("a budget", claim->budget, BUDGET_PATH_BYTES_MAX, error) &&
           check_size("a user", claim->user, NAME_BYTES_MAX, error);
}
