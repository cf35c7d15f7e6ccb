#include "core/options.h"

#include <stdlib.h>

#include "core/account.h"
#include "core/booked_job.h"
#include "core/check.h"
#include "core/job.h"
#include "core/pool.h"
#include "core/promise.h"
#include "core/queue.h"
#include "core/rate.h"
#include "core/submit.h"

static size_t count_pools(const char *list)
{
    size_t count = 1;
    for (; *list; list++)
        count += *list == ',';
    return count;
}

static struct job_size size_at(const struct submit *submit, size_t place)
{
    return place ? submit->other_sizes[place - 1]
                 : (struct job_size){submit->milli_gpus, submit->nodes};
}

/* The submission that asks for just one. */
static struct submit single(const struct submit *submit, const char *pool, struct job_size size)
{
    struct submit one = *submit;
    one.pool = pool;
    one.milli_gpus = size.milli_gpus;
    one.nodes = size.nodes;
    one.n_other_sizes = 0;
    return one;
}

bool options_check(const struct submit *submit, struct error *error)
{
    size_t pools = count_pools(submit->pool), sizes = submit->n_other_sizes + 1;
    if (pools * sizes > OPTIONS_MAX)
        return REFUSE(error,
                      "a job has at most %d options, which are its pools times its sizes, and this "
                      "has %zu",
                      OPTIONS_MAX, pools * sizes);
    if (sizes > 1 && submit_names_booking(submit))
        return REFUSE(error, "a job in a booking has one size, since its room is assured: give "
                             "--gpus one number, or leave out --reservation");
    for (size_t i = 1; i < sizes; i++) {
        struct submit one = single(submit, "", size_at(submit, i));
        if (!submit_check_terms(&one, error))
            return false;
        for (size_t j = 0; j < i; j++)
            if (size_at(submit, j).milli_gpus == one.milli_gpus &&
                size_at(submit, j).nodes == one.nodes)
                return REFUSE(error, "the size %s is given twice",
                              show_decimal(one.milli_gpus, WHOLE_GPU).text);
    }
    return true;
}

/* A list of one may be "", which leaves the pool open. */
static bool read_pools(const struct state *state, const char *list, const char **names,
                       struct arena *arena, struct error *error)
{
    char *rest = arena_copy_text(arena, list);
    for (size_t count = 0; rest; count++) {
        names[count] = strsep(&rest, ",");
        names[count] += strspn(names[count], " ");
        if (*list && !*names[count])
            return REFUSE(error, "the list of pools \"%.256s\" has an empty name", list);
        if (!pool_lookup(state, names[count], error))
            return false;
        for (size_t i = 0; i < count; i++)
            if (strcmp(names[i], names[count]) == 0)
                return REFUSE(error, "the pool %s is given twice", names[i]);
    }
    return true;
}

bool options_resolve(const struct state *state, const struct identity *user,
                     const struct submit *submit, struct job *job, struct arena *arena,
                     struct error *error)
{
    const char **pools = ARENA_NEW(arena, const char *, OPTIONS_MAX);
    size_t n_pools = count_pools(submit->pool), n_sizes = submit->n_other_sizes + 1;
    if (!options_check(submit, error) || !read_pools(state, submit->pool, pools, arena, error))
        return false;
    struct choice *choice = ARENA_NEW(arena, struct choice, 1);
    *choice = (struct choice){(char *)submit->pool, ARENA_NEW(arena, struct job_size, n_sizes),
                              n_sizes, ARENA_NEW(arena, struct job_option, n_pools * n_sizes), 0};
    struct error refusal;
    for (size_t i = 0; i < n_sizes * n_pools; i++) {
        choice->sizes[i / n_pools] = size_at(submit, i / n_pools);
        struct submit one = single(submit, pools[i % n_pools], choice->sizes[i / n_pools]);
        struct job record;
        if (!submit_resolve(state, user, &one, &record, arena, &refusal))
            continue;
        if (!choice->n_options)
            *job = record;
        choice->options[choice->n_options++] = (struct job_option){record.pool, record.terms};
    }
    if (!choice->n_options) {
        *error = refusal;
        if (error->code == ERROR_REFUSED)
            error_wrap(error, "none of its options could run, not even the last");
        return false;
    }
    /* A booking is in one pool, which settles it. */
    job->choice = job->terms.booking ? NULL : choice;
    job->n_choice = job->choice != NULL;
    return true;
}

const char *options_text(const struct state *state, const struct job *job, struct arena *arena)
{
    const char *text = "";
    for (size_t i = 0; job->choice && i < job->choice->n_options; i++) {
        const struct job_option *option = &job->choice->options[i];
        const struct pool *pool = state_pool(state, option->pool);
        text = arena_printf(arena, "%s%s%s in %s", text, i ? ", " : "",
                            show_rate(terms_rate(&option->terms), pool->unit).text, pool->name);
    }
    return text;
}

const char *options_note(const struct state *state, const struct job *record, struct arena *arena)
{
    const struct choice *choice = record->choice;
    if (!choice || choice->n_options == choice->n_sizes * count_pools(choice->pools))
        return NULL;
    return arena_printf(arena, "some of its options could never run, which leaves: %s",
                        options_text(state, record, arena));
}

void options_recall_pools(const struct job *job, struct submit *submit)
{
    if (job->choice)
        submit->pool = job->choice->pools;
}

void options_recall_sizes(const struct job *job, struct submit *submit)
{
    if (!job->choice)
        return;
    submit->milli_gpus = job->choice->sizes[0].milli_gpus;
    submit->nodes = job->choice->sizes[0].nodes;
    submit->other_sizes = job->choice->sizes + 1;
    submit->n_other_sizes = job->choice->n_sizes - 1;
}

void options_replace(struct job *job, const struct job *record)
{
    ALLOT_ASSERT(!job->queue);
    struct choice *copy = NULL;
    if (record->choice) {
        copy = must_copy(record->choice, sizeof *copy);
        schema_adopt(&choice_schema, copy);
    }
    if (job->choice)
        schema_release(&choice_schema, job->choice);
    free(job->choice);
    job->choice = copy;
    job->n_choice = record->n_choice;
    job->option = 0;
}

static void set_option(struct job *job, int64_t option)
{
    job->option = option;
    job->pool = job->choice->options[option].pool;
    job->terms = job->choice->options[option].terms;
}

const struct job *option_view(const struct state *state, const struct job *job, int64_t option,
                              struct arena *arena)
{
    if (option == job->option)
        return job;
    struct job *view = arena_copy(arena, job, sizeof *job);
    set_option(view, option);
    view->account = account_find_user(state, view->pool, job->budget, job->user);
    view->principal = job;
    view->queue = NULL;
    view->pledge = NULL;
    view->n_pledge = 0;
    return view;
}

const struct job *option_check(struct call *call, const struct job *job, int64_t option)
{
    int64_t count = job->choice ? (int64_t)job->choice->n_options : 1;
    if (!check_range("the option", option, 0, count - 1, call->error))
        return NULL;
    if (option == job->option || !job_is_committed(job))
        return option_view(call->state, job, option, &call->state->scratch);
    error_set(call->error, ERROR_REFUSED,
              "jobs have been stopped for job %" PRId64 ", so it keeps to the option that it has",
              job->id);
    return NULL;
}

void option_take(struct state *state, struct job *job, int64_t option)
{
    if (option == job->option)
        return;
    bool was_queued = job->queue;
    job_dequeue(state, job);
    job_count(state, job, -1);
    set_option(job, option);
    job_count(state, job, 1);
    if (was_queued)
        queue_add(state, job);
}

void options_adopt(struct job *job)
{
    for (size_t i = 0; job->choice && i < job->choice->n_options; i++) {
        struct job_option *option = &job->choice->options[i];
        if (option->pool != job->pool || option->terms.milli_gpus != job->terms.milli_gpus ||
            option->terms.nodes != job->terms.nodes ||
            option->terms.min_runtime_ms != job->terms.min_runtime_ms)
            continue;
        option->terms.grace_ms = job->terms.grace_ms;
        set_option(job, (int64_t)i);
        return;
    }
    options_replace(job, &(struct job){0});
}
