#include "core/update.h"

#include "core/booked_job.h"
#include "core/check.h"
#include "core/constraint.h"
#include "core/control.h"
#include "core/job.h"
#include "core/ledger.h"
#include "core/namesakes.h"
#include "core/options.h"
#include "core/submit.h"
#include "core/timetable.h"

/* What the policy does not look at, so that the job can keep its room or its promise. */
enum { UPDATE_UNSCHEDULED = UPDATE_NAME | UPDATE_TIME_LIMIT | UPDATE_RETRIES | UPDATE_START_BY };

/* The submission that would make the job as it is to be. */
static struct submit merge(struct state *state, const struct job *job, const struct update *update)
{
    const struct submit *given = &update->values;
    const struct terms *terms = &job->terms;
    int64_t fields = update->fields;
    struct submit submit = {
        .name = fields & UPDATE_NAME ? given->name : job->name,
        .budget = fields & UPDATE_BUDGET ? given->budget : state_budget(state, job->budget)->path,
        .pool = fields & UPDATE_POOL ? given->pool : state_pool(state, job->pool)->name,
        .milli_gpus = fields & UPDATE_SHAPE ? given->milli_gpus : terms->milli_gpus,
        .nodes = fields & UPDATE_SHAPE ? given->nodes : terms->nodes,
        .milli_cpus = fields & UPDATE_CPUS ? given->milli_cpus : terms->milli_cpus,
        .memory_mib = fields & UPDATE_MEMORY ? given->memory_mib : terms->memory_mib,
        .min_runtime_ms =
            fields & UPDATE_MIN_RUNTIME ? given->min_runtime_ms : terms->min_runtime_ms,
        .has_grace = true,
        .grace_ms = fields & UPDATE_GRACE ? given->grace_ms : terms->grace_ms,
        .time_limit_ms = fields & UPDATE_TIME_LIMIT ? given->time_limit_ms : job->time_limit_ms,
        .priority = fields & UPDATE_PRIORITY ? given->priority : terms->priority,
        .retries = fields & UPDATE_RETRIES ? given->retries : job->retries,
        .begin = fields & UPDATE_BEGIN ? given->begin : (struct moment){.at_ms = job->begin_ms},
        .start_by = fields & UPDATE_START_BY
                        ? given->start_by
                        : (struct moment){.at_ms = job->first_start_ms ? 0 : job->start_by_ms},
    };
    if (!(fields & UPDATE_POOL))
        options_recall_pools(job, &submit);
    if (fields & UPDATE_SHAPE) {
        submit.other_sizes = given->other_sizes;
        submit.n_other_sizes = given->n_other_sizes;
    } else {
        options_recall_sizes(job, &submit);
    }
    const struct constraint *had = job->constraint ? job->constraint : &(struct constraint){0};
    submit.require = fields & UPDATE_REQUIRE ? given->require : (const char **)had->require;
    submit.n_require = fields & UPDATE_REQUIRE ? given->n_require : had->n_require;
    submit.within = fields & UPDATE_WITHIN ? given->within : had->within;
    if (fields & UPDATE_RESERVATION)
        submit.reservation = given->reservation;
    else if (terms->booking)
        submit.reservation = arena_printf(&state->scratch, "%" PRId64, terms->booking);
    if (submit_names_booking(&submit) && !(fields & UPDATE_POOL))
        submit.pool = "";
    submit.launch.terminal = job->is_shell;
    submit.placement = fields & UPDATE_PLACEMENT ? given->placement : terms->placement;
    submit.gpu_memory_mib =
        fields & UPDATE_GPU_MEMORY ? given->gpu_memory_mib : terms->gpu_memory_mib;
    /* A size that followed from the memory follows again, unless it is given now. */
    if (job->sized_by_memory && !(fields & UPDATE_SHAPE) && submit.gpu_memory_mib)
        submit.milli_gpus = 0;
    else if (fields & UPDATE_SHAPE && !(fields & UPDATE_GPU_MEMORY) &&
             (job->sized_by_memory || !submit.milli_gpus))
        submit.gpu_memory_mib = 0;
    if (!submit.min_runtime_ms && !(fields & UPDATE_GRACE))
        submit.grace_ms = min_i64(submit.grace_ms, UNALLOCATED_GRACE_MAX_MS);
    return submit;
}

/* The name is left out, since it may be a program's. */
static void record_update(struct call *call, const struct job *before, const struct job *after)
{
    struct state *state = call->state;
    const struct {
        const char *before_key, *after_key;
        int64_t before, after;
    } numbers[] = {
#define NUMBER(key, member) {"before_" key, "after_" key, before->member, after->member}
        NUMBER("milli_gpus", terms.milli_gpus),
        NUMBER("nodes", terms.nodes),
        NUMBER("milli_cpus", terms.milli_cpus),
        NUMBER("memory_mib", terms.memory_mib),
        NUMBER("gpu_memory_mib", terms.gpu_memory_mib),
        NUMBER("min_runtime_ms", terms.min_runtime_ms),
        NUMBER("grace_ms", terms.grace_ms),
        NUMBER("priority", terms.priority),
        NUMBER("booking", terms.booking),
        NUMBER("time_limit_ms", time_limit_ms),
        NUMBER("retries", retries),
        NUMBER("begin_ms", begin_ms),
        NUMBER("start_by_ms", start_by_ms),
#undef NUMBER
    };
    if (!control_begin_line(call, before, "update"))
        return;
    if (after->budget != before->budget)
        ledger_text(state, "after_budget", state_budget(state, after->budget)->path);
    if (after->pool != before->pool) {
        ledger_text(state, "before_pool", state_pool(state, before->pool)->name);
        ledger_text(state, "after_pool", state_pool(state, after->pool)->name);
    }
    const char *options = options_text(state, after, &state->scratch);
    if (strcmp(options, options_text(state, before, &state->scratch)) != 0)
        ledger_text(state, "after_options", options);
    if (after->terms.constraint != before->terms.constraint)
        constraint_record(state, after);
    if (after->terms.placement != before->terms.placement)
        ledger_text(state, "after_placement", placement_labels[after->terms.placement]);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (numbers[i].before == numbers[i].after)
            continue;
        ledger_int(state, numbers[i].before_key, numbers[i].before);
        ledger_int(state, numbers[i].after_key, numbers[i].after);
    }
    ledger_end(state);
}

bool update_apply(struct call *call, const void *body)
{
    const struct update *update = body;
    struct state *state = call->state;
    const struct job *found = control_find(call, update->job, "update");
    if (!found || !check_range("the set of fields", update->fields, 1, UPDATE_ALL, call->error))
        return false;
    if (found->state != JOB_QUEUED)
        return REFUSE(call->error,
                      "job %" PRId64 " is %s, and only one that is queued can be updated",
                      found->id, label_of(job_state_labels, found->state));
    if (update->fields & UPDATE_START_BY && found->first_start_ms)
        return REFUSE(call->error,
                      "job %" PRId64 " has started before, so --start-by does not apply",
                      found->id);
    struct job *job = job_table_get(&state->jobs, found->id), record;
    struct submit submit = merge(state, job, update);
    if (!submit_check_terms(&submit, call->error) ||
        !submit_resolve(state, state_identity(state, job->user), &submit, &record, &state->scratch,
                        call->error))
        return false;

    /* What the policy does not look at leaves it the option that it has. */
    if (!(update->fields & ~UPDATE_UNSCHEDULED)) {
        record.pool = job->pool;
        record.terms = job->terms;
        record.choice = job->choice;
    }
    record_update(call, job, &record);
    namesakes_remove(state, job);
    replace_text(&job->name, record.name);
    namesakes_add(state, job);
    job->time_limit_ms = record.time_limit_ms;
    job->retries = record.retries;
    job->start_by_ms = record.start_by_ms;
    timetable_index(state, job);
    job_touch(state, job);
    if (update->fields & ~UPDATE_UNSCHEDULED) {
        job_dequeue(state, job);
        job_count(state, job, -1);
        job->pool = record.pool;
        job->budget = record.budget;
        job->terms = record.terms;
        constraint_replace(job, &record);
        options_replace(job, &record);
        job->begin_ms = record.begin_ms;
        job->early = record.early;
        job->sized_by_memory = record.sized_by_memory;
        job_count(state, job, 1);
        job_enqueue(state, job);
    }
    return true;
}
