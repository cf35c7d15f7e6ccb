#include "core/submit.h"

#include <string.h>

#include "base/pattern.h"
#include "core/booked_job.h"
#include "core/budget.h"
#include "core/check.h"
#include "core/constraint.h"
#include "core/dependency.h"
#include "core/identity.h"
#include "core/job.h"
#include "core/launch_options.h"
#include "core/limit.h"
#include "core/node.h"
#include "core/options.h"
#include "core/pool.h"
#include "core/quota.h"
#include "core/rate.h"
#include "core/recipe.h"
#include "core/recovery.h"
#include "core/scaling.h"
#include "core/sizing.h"
#include "core/standing.h"
#include "core/timetable.h"
#include "core/whole_nodes.h"

static bool check_launch(const struct submit *submit, struct error *error)
{
    const struct launch *launch = &submit->launch;
    if (!submit->script.size && (!launch->n_arguments || !*launch->arguments[0]))
        return REFUSE(error, "the job has no command to run");
    if (submit->environment.size && submit->environment.data[submit->environment.size - 1])
        return FAIL(error, ERROR_MALFORMED, "the environment does not end with a NUL");
    size_t size = submit->environment.size + submit->script.size + strlen(launch->directory);
    for (size_t i = 0; i < launch->n_arguments; i++)
        size += strlen(launch->arguments[i]) + 1;
    if (size > LAUNCH_BYTES_MAX)
        return REFUSE(
            error,
            "the job's command, script and environment take %zu bytes; the limit is 1 MiB (%d)",
            size, LAUNCH_BYTES_MAX);
    return check_size("the output file's name", launch->output ? launch->output : "",
                      PATTERN_BYTES_MAX, error) &&
           check_size("the error file's name", launch->error ? launch->error : "",
                      PATTERN_BYTES_MAX, error);
}

static bool check_array(const struct submit *submit, struct error *error)
{
    if (!check_range("the number of jobs in the array", (int64_t)submit->n_array, 0, ARRAY_JOBS_MAX,
                     error) ||
        !check_range("the array's limit", submit->array_limit, 0,
                     submit->n_array ? ARRAY_JOBS_MAX : 0, error))
        return false;
    for (size_t i = 0; i < submit->n_array; i++)
        if (submit->array[i] <= (i ? submit->array[i - 1] : -1))
            return REFUSE(error,
                          "an array's indexes are 0 or more and rising, which %" PRId64 " is not",
                          submit->array[i]);
    return true;
}

bool submit_check(const void *body, struct error *error)
{
    const struct submit *submit = body;
    return submit_check_terms(submit, error) && check_launch(submit, error) &&
           launch_options_check(submit, error) && check_array(submit, error) &&
           dependencies_check(submit, error);
}

bool submit_check_terms(const struct submit *submit, struct error *error)
{
    if (!*submit->budget)
        return REFUSE(error, "the job names no budget");
    return check_size("the job's name", submit->name, JOB_NAME_BYTES_MAX, error) &&
           sizing_check(submit, error) && constraint_check(submit, error) &&
           options_check(submit, error) &&
           check_range("the thousandths of a CPU", submit->milli_cpus, 0, NODE_MILLI_CPUS_MAX,
                       error) &&
           check_range("the memory in MiB", submit->memory_mib, 0, NODE_MEMORY_MIB_MAX, error) &&
           check_duration(
               submit->min_runtime_ms ? "a grace" : "an unallocated job's grace", submit->grace_ms,
               0, submit->min_runtime_ms ? GRACE_MAX_MS : UNALLOCATED_GRACE_MAX_MS, error) &&
           check_duration("a time limit", submit->time_limit_ms, 0, DURATION_MAX_MS, error) &&
           check_range("the priority", submit->priority, -PRIORITY_MAX, PRIORITY_MAX, error) &&
           check_range("the number of retries", submit->retries, 0, RETRIES_MAX, error);
}

static int64_t nodes_that_fit(const struct pool *pool, const struct terms *terms,
                              const struct constraint *constraint)
{
    if (constraint)
        return scaling_most_nodes(
            pool, terms, constraint,
            constraint_count_nodes(constraint, pool, node_suits_terms, terms, terms->nodes));
    int64_t count = 0;
    for (size_t i = 0; i < pool->kinds.count; i++) {
        const struct node_kind *kind = &pool->kinds.items[i];
        if (resources_fit(terms_share(terms, kind->capacity, 0), kind->capacity) &&
            terms_have_gpu_memory(terms, kind->gpu_memory_mib))
            count += kind->count - (terms_allocated(terms) ? kind->interruptible : 0);
    }
    return scaling_most_nodes(pool, terms, NULL, count);
}

/* The number of nodes that the job would take in the pool, or 0 if it could never fit. Nodes that
 * are lost or drained count, since they may come back. */
static int64_t choose_shape(const struct pool *pool, struct terms terms,
                            const struct constraint *constraint)
{
    if (terms.nodes)
        return nodes_that_fit(pool, &terms, constraint) >= terms.nodes ? terms.nodes : 0;
    int64_t fewest = 0;
    for (size_t i = 0; i <= pool->kinds.count; i++) {
        int64_t size = i < pool->kinds.count ? pool->kinds.items[i].capacity.milli_gpus
                                             : pool->scaling.node.milli_gpus;
        terms.nodes = size ? divide_up(terms.milli_gpus, size) : 0;
        if (terms.nodes && terms.nodes <= GANG_NODES_MAX && (!fewest || terms.nodes < fewest) &&
            nodes_that_fit(pool, &terms, constraint) >= terms.nodes)
            fewest = terms.nodes;
    }
    return fewest;
}

static bool refuse_size(const struct pool *pool, const struct terms *terms, bool any_pool,
                        struct error *error)
{
    struct resources most = {0};
    int64_t nodes = 0, gpus = 0;
    for (size_t i = 0; i < pool->kinds.count; i++) {
        const struct node_kind *kind = &pool->kinds.items[i];
        nodes += kind->count;
        gpus += kind->count * kind->capacity.milli_gpus / WHOLE_GPU;
        most.milli_cpus = max_i64(most.milli_cpus, kind->capacity.milli_cpus);
        most.memory_mib = max_i64(most.memory_mib, kind->capacity.memory_mib);
    }
    struct buffer text = {0};
    buffer_printf(&text, "%s could ever fit %s", any_pool ? "no pool" : "nothing in that pool",
                  show_rate(terms_rate(terms), pool->unit).text);
    if (terms->nodes)
        buffer_printf(&text, " on %" PRId64 " node%s", terms->nodes, terms->nodes == 1 ? "" : "s");
    if (terms->gpu_memory_mib)
        buffer_printf(&text, ", with %s on each GPU", show_memory(terms->gpu_memory_mib).text);
    if (terms->milli_cpus && pool->unit == UNIT_GPUS)
        buffer_printf(&text, ", with %s CPUs a node",
                      show_decimal(terms->milli_cpus, THOUSAND).text);
    if (terms->memory_mib)
        buffer_printf(&text, ", with %s of memory a node", show_memory(terms->memory_mib).text);
    buffer_printf(&text, ": the %spool \"%s\" has ", any_pool ? "largest " : "", pool->name);
    if (nodes && pool->unit == UNIT_CORES)
        buffer_printf(&text, "%" PRId64 " node%s of up to %s and %s of memory", nodes,
                      nodes == 1 ? "" : "s", show_rate(most.milli_cpus, UNIT_CORES).text,
                      show_memory(most.memory_mib).text);
    else if (nodes)
        buffer_printf(&text,
                      "%" PRId64 " GPUs on %" PRId64 " node%s of up to %" PRId64
                      " GPUs, %s CPUs and %s of memory",
                      gpus, nodes, nodes == 1 ? "" : "s", pool_largest_node(pool) / WHOLE_GPU,
                      show_decimal(most.milli_cpus, THOUSAND).text,
                      show_memory(most.memory_mib).text);
    else
        buffer_add_text(&text, "no nodes yet");
    scaling_describe(pool, terms, &text);
    if (pool->interruptible && terms_allocated(terms))
        buffer_printf(&text,
                      "; interruptible nodes (%" PRId64 " of them) take only --min-runtime 0",
                      pool->interruptible);
    error_set(error, ERROR_REFUSED, "%s", buffer_text(&text));
    buffer_close(&text);
    return false;
}

static bool choose_pool(const struct state *state, const char *name, struct job *job,
                        struct error *error)
{
    const struct pool *named = pool_lookup(state, name, error), *largest = named;
    struct error over_limit = {0};
    if (!named)
        return false;
    for (size_t i = 0; i < state->pools.count; i++) {
        const struct pool *pool = state->pools.items[i];
        if (*name && pool != named)
            continue;
        struct terms terms = job->terms;
        int64_t nodes =
            sizing_adapt(pool, &terms, error) ? choose_shape(pool, terms, job->constraint) : 0;
        terms.nodes = nodes;
        if (nodes && limits_check_size(state, job->budget, pool, terms_rate(&terms), &over_limit)) {
            job->pool = pool->id;
            job->terms = terms;
            return true;
        }
        if (sizing_has_unit(pool, &job->terms) &&
            (pool->rate > largest->rate || !sizing_has_unit(largest, &job->terms)))
            largest = pool;
    }
    if (over_limit.code)
        return REFUSE(error, "%s", over_limit.message);
    /* Where some pool has the labels, that is the one to speak of. */
    const struct pool *labelled =
        job->constraint && !*name ? constraint_best_pool(state, job) : NULL;
    if (labelled)
        return choose_pool(state, labelled->name, job, error);
    for (size_t i = 0; job->constraint && i < state->pools.count; i++) {
        const struct pool *pool = state->pools.items[i];
        struct terms terms = job->terms;
        if ((!*name || pool == named) && sizing_adapt(pool, &terms, error) &&
            (terms.nodes = choose_shape(pool, terms, NULL)))
            return constraint_refuse(job->constraint, pool, !*name && state->pools.count > 1,
                                     &terms, error);
    }
    return sizing_adapt(largest, &job->terms, error) &&
           refuse_size(largest, &job->terms, !*name, error);
}

static const struct budget *choose_budget(const struct state *state, const struct identity *user,
                                          const char *path, struct error *error)
{
    const struct budget *budget = budget_lookup(state, path, error);
    if (!budget)
        return NULL;
    if (!identity_may_submit(user, budget)) {
        error_set(error, ERROR_DENIED, "%s is not a member of the budget \"%s\"", user->name, path);
        return NULL;
    }
    for (size_t i = 1; budget->children && i < state->budgets.count; i++) {
        const struct budget *leaf = state->budgets.items[i];
        if (!leaf->removed && !leaf->children && budget_is_within(leaf, budget)) {
            error_set(
                error, ERROR_REFUSED,
                "the budget \"%s\" is divided further, and only a leaf takes jobs: try \"%s\"",
                path, leaf->path);
            return NULL;
        }
    }
    return budget;
}

static bool resolve(const struct state *state, const struct identity *user,
                    const struct submit *submit, struct job *job, struct arena *arena,
                    struct error *error)
{
    const struct budget *budget = choose_budget(state, user, submit->budget, error);
    if (!budget)
        return false;
    if (submit_has_options(submit))
        return options_resolve(state, user, submit, job, arena, error);
    *job = (struct job){
        .id = state->cluster.last_job + 1,
        .name = (char *)submit->name,
        .reason = "",
        .budget = budget->id,
        .user = user->id,
        .terms = {submit->milli_gpus, submit->nodes, submit->milli_cpus, submit->memory_mib,
                  submit->min_runtime_ms, submit->grace_ms, submit->priority,
                  .gpu_memory_mib = submit->gpu_memory_mib, .placement = submit->placement},
        .sized_by_memory = submit->gpu_memory_mib && !submit->milli_gpus,
        .time_limit_ms = submit->time_limit_ms,
        .no_resume = submit->no_resume,
        .version = 1,
        .submit_ms = state->cluster.now_ms,
        .exit_code = -1,
        .retries = submit->retries,
        .held = submit->held,
        .wait_if_lost = submit->wait_if_lost,
        .is_shell = submit->launch.terminal,
        .runs_once = submit->launch.launcher == LAUNCHER_ONCE,
    };
    constraint_resolve(submit, job, arena);
    if (!(submit_names_booking(submit) ? booked_job_resolve(state, submit, job, error)
                                       : choose_pool(state, submit->pool, job, error)) ||
        !limits_check_size(state, job->budget, state_pool(state, job->pool),
                           terms_rate(&job->terms), error) ||
        !timetable_resolve(state, submit, job, error) ||
        !dependencies_find_unmet(state, submit, job, arena, error))
        return false;
    if (!submit->has_grace)
        job->terms.grace_ms =
            min_i64(state_pool(state, job->pool)->grace_ms,
                    submit->min_runtime_ms ? GRACE_MAX_MS : UNALLOCATED_GRACE_MAX_MS);
    return true;
}

bool submit_resolve(const struct state *state, const struct identity *user,
                    const struct submit *submit, struct job *job, struct arena *arena,
                    struct error *error)
{
    bool ok = resolve(state, user, submit, job, arena, error);
    if (!ok || !whole_nodes_wanted(submit) || submit_has_options(submit))
        return ok;
    struct submit larger = whole_nodes_enlarge(state, submit, job);
    if (submit_check_terms(&larger, error) && resolve(state, user, &larger, job, arena, error))
        return true;
    error_wrap(error, submit->exclusive ? "on whole nodes" : "with all of each node's memory");
    return false;
}

bool submit_apply(struct call *call, const void *body)
{
    const struct submit *submit = body;
    struct state *state = call->state;
    struct job record;
    int64_t limit = submit->singleton && submit->n_array ? 1 : submit->array_limit;
    int64_t count = max_i64((int64_t)submit->n_array, 1);
    if (!submit_resolve(state, call->actor, submit, &record, &state->scratch, call->error) ||
        !quota_check_jobs(state, call->actor, count, call->error))
        return false;
    if (state->cluster.last_job + count >
        recovery_job_ceiling(&state->cluster, state->cluster.now_ms))
        return FAIL(call->error, ERROR_BUSY,
                    "job ids are being used faster than a restore allows for");
    call->receipt->id = record.id;
    if (submit->n_array) {
        record.array = record.id;
        record.array_limited = limit && limit < count;
    }
    recipe_store(state, &record, submit, count);

    struct job *job = NULL;
    for (int64_t i = 0; i < count; i++) {
        record.id = ++state->cluster.last_job;
        record.array_index = submit->n_array ? submit->array[i] : 0;
        record.throttled = limit && i >= limit;
        job = job_insert(state, &record);
        job_touch(state, job);
    }
    if (record.choice)
        call->receipt->note = options_note(state, &record, &state->scratch);
    if (submit->min_runtime_ms && !job->terms.booking && !job->proxy &&
        !account_has_share(job->account))
        call->receipt->note = "this budget's share is 0, so it runs only jobs with a minimum "
                              "runtime of 0: this one waits until that changes";
    else if (!*call->actor->unix_user)
        call->receipt->note =
            "you have no Unix user, so this job will fail to run: ask an administrator";
    return true;
}
