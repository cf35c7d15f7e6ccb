/* The stored members of each record. */
#include "core/model.h"

static const struct field resources_fields[] = {
    FIELD(1, resources, milli_gpus),
    FIELD(2, resources, milli_cpus),
    FIELD(3, resources, memory_mib),
};
SCHEMA(resources);

static const struct field cluster_fields[] = {
    FIELD(1, cluster, now_ms),
    FIELD(2, cluster, settings, .schema = &cluster_settings_schema),
    FIELD(3, cluster, last_job),
    FIELD(4, cluster, last_turn),
    FIELD(5, cluster, settled_ms),
    FIELD(6, cluster, ledger_seq),
    FIELD(7, cluster, ledger_hash),
    FIELD(8, cluster, jobs_ended),
    FIELD(9, cluster, jobs_expired),
    FIELD(10, cluster, oldest_end_ms),
    FIELD(11, cluster, user_limits, .schema = &user_limits_schema),
    FIELD(12, cluster, last_loan),
    FIELD(13, cluster, seats_revision),
    FIELD(14, cluster, founded_ms),
    FIELD(15, cluster, level),
    FIELD(16, cluster, backup_ms),
    FIELD(17, cluster, secret),
    FIELD(18, cluster, rotation),
    FIELD(19, cluster, epoch),
    FIELD(20, cluster, reconciling),
    FIELD(21, cluster, reconcile_wait_ms),
    FIELD(22, cluster, last_booking),
    FIELD(23, cluster, swept_identity),
};
SCHEMA(cluster);

static const struct field identity_fields[] = {
    FIELD(1, identity, id),
    FIELD(2, identity, kind),
    FIELD(3, identity, name),
    FIELD(4, identity, nonce),
    FIELD(5, identity, administrator),
    FIELD(6, identity, unix_user),
    LIST(7, identity, budgets),
    FIELD(8, identity, node),
    FIELD(9, identity, requests_made),
    FIELD(10, identity, requests_expired),
    FIELD(11, identity, oldest_request_ms),
    FIELD(12, identity, auditor),
    LIST(13, identity, manages),
    FIELD(14, identity, revoked),
    FIELD(15, identity, next_nonce),
    FIELD(16, identity, sponsor),
    FIELD(17, identity, limits, .schema = &user_limits_schema),
    FIELD(18, identity, secret),
    FIELD(19, identity, last_requests),
    FIELD(20, identity, environment),
    FIELD(21, identity, environment_holders),
};
SCHEMA(identity);

static const struct field pool_fields[] = {
    FIELD(1, pool, id),
    FIELD(2, pool, name),
    FIELD(3, pool, site),
    FIELD(4, pool, window_ms),
    FIELD(5, pool, grace_ms),
    FIELD(6, pool, capacity, .schema = &window_schema),
    FIELD(7, pool, capacity_ms),
    FIELD(8, pool, first_capacity_ms),
    FIELD(9, pool, auto_drain),
    FIELD(10, pool, probation_ms),
    FIELD(11, pool, idle_after_ms),
    FIELD(12, pool, unit),
    FIELD(13, pool, placement),
    FIELD(14, pool, shell_runtime_ms),
    LIST(15, pool, topology),
    FIELD(16, pool, most_gpu_memory_mib),
    FIELD(17, pool, scaling, .schema = &scaling_schema),
    FIELD(18, pool, supply, .schema = &supply_schema),
};
SCHEMA(pool);

static const struct field pool_weight_fields[] = {
    FIELD(1, pool_weight, pool),
    FIELD(2, pool_weight, weight),
};
SCHEMA(pool_weight);

static const struct field loan_fields[] = {
    FIELD(1, loan, id),       FIELD(2, loan, to),       FIELD(3, loan, pool), FIELD(4, loan, share),
    FIELD(5, loan, start_ms), FIELD(6, loan, until_ms), FIELD(7, loan, by),
};
static SCHEMA(loan);

static const struct field budget_fields[] = {
    FIELD(1, budget, id),
    FIELD(2, budget, path),
    FIELD(3, budget, weight),
    LIST(4, budget, overrides, .schema = &pool_weight_schema),
    FIELD(5, budget, removed),
    LIST(6, budget, loans, .schema = &loan_schema),
    LIST(7, budget, loaned, .schema = &pool_weight_schema),
    LIST(8, budget, guarantees, .schema = &pool_weight_schema),
    LIST(9, budget, limits, .schema = &pool_weight_schema),
};
SCHEMA(budget);

static const struct field account_fields[] = {
    FIELD(1, account, pool), FIELD(2, account, budget),
    FIELD(3, account, user), FIELD(4, account, usage, .schema = &window_schema),
    FIELD(5, account, turn),
};
SCHEMA(account);

static const struct field terms_fields[] = {
    FIELD(1, terms, milli_gpus),  FIELD(2, terms, nodes),          FIELD(3, terms, milli_cpus),
    FIELD(4, terms, memory_mib),  FIELD(5, terms, min_runtime_ms), FIELD(6, terms, grace_ms),
    FIELD(7, terms, priority),    FIELD(8, terms, gpu_memory_mib), FIELD(9, terms, placement),
    FIELD(10, terms, constraint), FIELD(11, terms, booking),
};
SCHEMA(terms);

static const struct field care_fields[] = {
    FIELD(1, care, ailment, .schema = &ailment_schema),
    FIELD(2, care, automatic),
    FIELD(3, care, order_ms),
    FIELD(4, care, repairing),
    FIELD(5, care, since_ms),
    FIELD(6, care, repairs),
    FIELD(7, care, strikes),
    FIELD(8, care, returned_ms),
    FIELD(9, care, last_order_ms),
};
static SCHEMA(care);

static const struct field node_fields[] = {
    FIELD(1, node, id),
    FIELD(2, node, name),
    FIELD(3, node, pool),
    FIELD(4, node, capacity, .schema = &resources_schema),
    FIELD(5, node, host),
    FIELD(6, node, joined),
    FIELD(7, node, lost),
    FIELD(8, node, draining),
    FIELD(9, node, reason),
    LIST(10, node, devices, .schema = &gpu_info_schema),
    FIELD(11, node, unenforced),
    FIELD(12, node, care, .schema = &care_schema),
    LIST(13, node, awaited_by),
    FIELD(14, node, removed),
    FIELD(15, node, epoch),
    LIST(16, node, own_labels),
    LIST(17, node, set_labels),

    FIELD(18, node, spot_configured),
    FIELD(19, node, spot_marked),
    FIELD(20, node, evicted_ms),
    FIELD(21, node, gpu_memory_mib),
    FIELD(22, node, rental, .schema = &rental_schema),
};
SCHEMA(node);

static const struct field member_fields[] = {
    FIELD(1, member, node),    FIELD(2, member, share, .schema = &resources_schema),
    LIST(3, member, devices),  FIELD(4, member, start_ms),
    FIELD(5, member, ran_ms),  FIELD(6, member, ending),
    FIELD(7, member, noticed), FIELD(8, member, shared),
};
SCHEMA(member);

static const struct field attempt_fields[] = {
    FIELD(1, attempt, number),
    FIELD(2, attempt, turn),
    FIELD(3, attempt, room_by_ms),
    FIELD(4, attempt, launch_ms),
    FIELD(5, attempt, start_ms),
    FIELD(6, attempt, protected_until_ms),
    FIELD(7, attempt, charged_until_ms),
    FIELD(8, attempt, exposed),
    FIELD(9, attempt, debug),
    FIELD(10, attempt, stop_ms),
    FIELD(11, attempt, end_ms),
    FIELD(12, attempt, outcome),
    FIELD(13, attempt, for_job),
    FIELD(14, attempt, exit_code),
    FIELD(15, attempt, reason),
    FIELD(16, attempt, port),
    LIST(17, attempt, members, .schema = &member_schema),
    FIELD(18, attempt, cancelled_by),
    FIELD(19, attempt, booking),
    FIELD(20, attempt, booked_until_ms),
};
SCHEMA(attempt);

static const struct field pledge_fields[] = {
    FIELD(1, pledge, turn), FIELD(2, pledge, due_ms),   FIELD(3, pledge, start_ms),
    LIST(4, pledge, nodes), FIELD(5, pledge, clearing),
};
SCHEMA(pledge);

static const struct field leap_fields[] = {FIELD(1, leap, from), FIELD(2, leap, to)};
static SCHEMA(leap);

static const struct field constraint_fields[] = {
    LIST(1, constraint, require),
    FIELD(2, constraint, within),
};
SCHEMA(constraint);

static const struct field job_option_fields[] = {
    FIELD(1, job_option, pool),
    FIELD(2, job_option, terms, .schema = &terms_schema),
};
static SCHEMA(job_option);

static const struct field choice_fields[] = {
    FIELD(1, choice, pools),
    LIST(2, choice, sizes, .schema = &job_size_schema),
    LIST(3, choice, options, .schema = &job_option_schema),
};
SCHEMA(choice);

static const struct field job_fields[] = {
    FIELD(1, job, id),
    FIELD(2, job, name),
    FIELD(3, job, pool),
    FIELD(4, job, budget),
    FIELD(5, job, user),
    FIELD(6, job, terms, .schema = &terms_schema),
    FIELD(7, job, time_limit_ms),
    FIELD(8, job, no_resume),
    FIELD(11, job, state),
    FIELD(12, job, version),
    FIELD(13, job, submit_ms),
    FIELD(14, job, start_ms),
    FIELD(15, job, end_ms),
    FIELD(16, job, attempts),
    FIELD(17, job, preemptions),
    FIELD(18, job, exit_code),
    FIELD(19, job, cancelled),
    FIELD(20, job, reason, .flags = MOSTLY_EMPTY),
    LIST(21, job, attempt, .schema = &attempt_schema),
    LIST(22, job, pledge, .schema = &pledge_schema),
    FIELD(23, job, retries),
    FIELD(24, job, failures),
    FIELD(25, job, held),
    LIST(26, job, after, .schema = &dependency_schema),
    FIELD(27, job, array),
    FIELD(28, job, array_index),
    FIELD(29, job, throttled),
    FIELD(30, job, array_limited),
    FIELD(31, job, wait_if_lost),
    FIELD(32, job, awaited_nodes),
    FIELD(33, job, node_failures),
    FIELD(34, job, suspect_losses),
    FIELD(40, job, ready_ms),
    FIELD(41, job, first_start_ms),
    FIELD(42, job, ran_ms),
    LIST(43, job, leaps, .schema = &leap_schema),
    FIELD(44, job, salvaged),
    FIELD(45, job, is_shell),
    FIELD(46, job, doubted_attempt),
    LIST(47, job, constraint, .schema = &constraint_schema),
    FIELD(48, job, begin_ms),
    FIELD(49, job, start_by_ms),
    FIELD(50, job, early),
    FIELD(51, job, sized_by_memory),
    LIST(52, job, choice, .schema = &choice_schema),
    FIELD(53, job, option),
    FIELD(54, job, runs_once),
};
SCHEMA(job);
