#include "client/include/allot.h"

#include <limits.h>
#include <stdlib.h>

#include "base/system.h"
#include "client/client.h"
#include "client/dialer.h"
#include "client/draft.h"
#include "client/launch_flags.h"

_Static_assert(ROUTES_MAX <= ALLOT_POLLFDS_MAX, "callers have room for every route");

struct allot {
    struct client *client;
    struct client_config config;
    struct arena lasting, scratch; /* For the configuration, and for the last call. */
    int64_t timeout_ms;
    struct error error;
    char *request_id;
    struct allot_job_status status;
    struct amount umask; /* Reading it safely costs as much as the rest of a submit. */
    bool is_submitting;
    struct receipt receipt;
};

struct allot_job {
    struct allot *handle;
    struct draft draft;
    struct arena arena;
};

static int result_of(struct allot *handle, bool ok)
{
    if (ok)
        return ALLOT_OK;
    switch (handle->error.code) {
    case ERROR_USAGE:
        return ALLOT_USAGE;
    case ERROR_UNAVAILABLE:
        return ALLOT_UNAVAILABLE;
    case ERROR_NOT_FOUND:
        return ALLOT_NOT_FOUND;
    case ERROR_DENIED:
        return ALLOT_DENIED;
    default:
        return ALLOT_REFUSED;
    }
}

static int64_t deadline_after(int64_t timeout_ms)
{
    return timeout_ms < 0 ? NO_DEADLINE : monotonic_ms() + min_i64(timeout_ms, DURATION_MAX_MS);
}

const char *allot_version(void)
{
    return ALLOT_VERSION;
}

int allot_open(const char *config_path, struct allot **handle)
{
    struct allot *opened = *handle = must_alloc(sizeof *opened);
    struct launch process;
    launch_take_umask(&process);
    opened->umask = (struct amount){.given = process.has_umask, .value = process.umask};
    opened->timeout_ms = REQUEST_TIMEOUT_DEFAULT_MS;
    if (client_config_load(config_path ? config_path : client_config_path(&opened->lasting),
                           SITE_CONFIG_PATH, &opened->config, &opened->lasting, &opened->error))
        opened->client = client_open_learning(&opened->config, &opened->error);
    return result_of(opened, opened->client);
}

void allot_close(struct allot *handle)
{
    if (!handle)
        return;
    client_close(handle->client);
    arena_close(&handle->lasting);
    arena_close(&handle->scratch);
    free(handle->request_id);
    free(handle);
}

const char *allot_error(const struct allot *handle)
{
    return handle->error.message;
}

void allot_set_timeout(struct allot *handle, int64_t timeout_ms)
{
    handle->timeout_ms = timeout_ms;
}

const char *allot_request_id(const struct allot *handle)
{
    return handle->request_id ? handle->request_id : "";
}

struct allot_job *allot_job_new(struct allot *handle, const char *const *arguments, size_t count)
{
    struct allot_job *job = must_alloc(sizeof *job);
    job->handle = handle;
    job->draft.umask = handle->umask;
    for (size_t i = 0; i < count; i++)
        words_add(&job->draft.arguments, arena_copy_text(&job->arena, arguments[i]), &job->arena);
    return job;
}

void allot_job_free(struct allot_job *job)
{
    if (job)
        arena_close(&job->arena);
    free(job);
}

int allot_job_set(struct allot_job *job, const char *option, const char *value)
{
    struct error *error = &job->handle->error;
    const struct option_row *row = option_find(draft_options, option);
    if (!row)
        return result_of(
            job->handle,
            FAIL(error, ERROR_USAGE, "unknown option \"%s\": see `allot submit --help`", option));
    const char *copy = value ? arena_copy_text(&job->arena, value) : NULL;
    return result_of(job->handle, option_set(row, &job->draft, copy, &job->arena, error));
}

static bool check_submitting(struct allot *handle, bool expected)
{
    return handle->is_submitting == expected ||
           FAIL(&handle->error, ERROR_USAGE, "%s",
                expected ? "no submit is pending on this handle"
                         : "a submit is pending on this handle: see it through with "
                           "allot_submit_resume, or use another handle");
}

static enum call_progress start_command(struct allot *handle, struct request request)
{
    /* The caller's id may be the old copy. */
    char *request_id = request.request_id ? must_copy_text(request.request_id)
                                          : must_copy_text(request_id_make().text);
    free(handle->request_id);
    request.request_id = handle->request_id = request_id;
    request.deadline_ms = deadline_after(handle->timeout_ms);
    return client_start(handle->client, &request, &handle->scratch, &handle->error);
}

static int note_progress(struct allot *handle, enum call_progress progress, int64_t *id)
{
    handle->is_submitting = progress == CALL_PENDING;
    *id = progress == CALL_ANSWERED ? handle->receipt.id : 0;
    return handle->is_submitting ? ALLOT_PENDING : result_of(handle, progress == CALL_ANSWERED);
}

int allot_submit_start(struct allot_job *job, const char *request_id, int64_t *id)
{
    struct allot *handle = job->handle;
    struct submit submit;
    *id = 0;
    if (!check_submitting(handle, false))
        return ALLOT_USAGE;
    arena_reset(&handle->scratch);
    if (!draft_finish(&job->draft, &handle->config, &submit, &handle->scratch, &handle->error))
        return result_of(handle, false);
    struct request request = {.kind = COMMAND_SUBMIT,
                              .schema = &submit_schema,
                              .body = &submit,
                              .reply_schema = &receipt_schema,
                              .reply = &handle->receipt,
                              .request_id = request_id};
    return note_progress(handle, start_command(handle, request), id);
}

size_t allot_pollfds(const struct allot *handle, struct pollfd watched[ALLOT_POLLFDS_MAX],
                     int *timeout_ms)
{
    int64_t until_ms;
    *timeout_ms = -1;
    if (!handle->is_submitting)
        return 0;
    size_t count = client_watch(handle->client, watched, &until_ms);
    *timeout_ms = (int)min_i64(max_i64(until_ms - monotonic_ms(), 0), INT_MAX);
    return count;
}

int allot_submit_resume(struct allot *handle, int64_t *id)
{
    *id = 0;
    return check_submitting(handle, true) ? note_progress(handle, client_step(handle->client), id)
                                          : ALLOT_USAGE;
}

int allot_submit(struct allot_job *job, const char *request_id, int64_t *id)
{
    int result = allot_submit_start(job, request_id, id);
    if (result != ALLOT_PENDING)
        return result;
    bool ok = client_finish(job->handle->client, CALL_PENDING);
    return note_progress(job->handle, ok ? CALL_ANSWERED : CALL_FAILED, id);
}

int allot_cancel(struct allot *handle, int64_t id)
{
    struct cancel cancel = {.jobs = &id, .n_jobs = 1};
    struct request request = {.kind = COMMAND_CANCEL, .schema = &cancel_schema, .body = &cancel};
    return result_of(handle, check_submitting(handle, false) &&
                                 client_finish(handle->client, start_command(handle, request)));
}

static int query_job(struct allot *handle, struct job_query query, int64_t timeout_ms,
                     const struct allot_job_status **status)
{
    struct job_view job;
    struct request request = {
        .kind = QUERY_JOB,
        .schema = &job_query_schema,
        .body = &query,
        .reply_schema = &job_view_schema,
        .reply = &job,
        .deadline_ms = deadline_after(timeout_ms),
    };
    *status = NULL;
    if (!check_submitting(handle, false))
        return ALLOT_USAGE;
    arena_reset(&handle->scratch);
    if (!client_call(handle->client, &request, &handle->scratch, &handle->error)) {
        if (query.until_ended && client_was_waiting(handle->client))
            error_set(&handle->error, ERROR_UNAVAILABLE,
                      "job %" PRId64 " was not seen to end within %s", query.job,
                      show_duration(timeout_ms).text);
        return result_of(handle, false);
    }
    bool ended = job_state_is_final(job.state);
    handle->status = (struct allot_job_status){
        .id = job.id,
        .state = label_of(job_state_labels, job.state),
        .reason = job.reason,
        .ended = ended,
        .exit_status = ended ? job_exit_status(&job) : -1,
        .attempts = job.n_attempts ? job.attempts[job.n_attempts - 1].attempt : 0,
        .submit_ms = job.submit_ms,
        .end_ms = job.end_ms,
    };
    *status = &handle->status;
    return ALLOT_OK;
}

int allot_status(struct allot *handle, int64_t id, const struct allot_job_status **status)
{
    return query_job(handle, (struct job_query){.job = id}, handle->timeout_ms, status);
}

int allot_wait(struct allot *handle, int64_t id, int64_t timeout_ms,
               const struct allot_job_status **status)
{
    return query_job(handle, (struct job_query){.job = id, .until_ended = true}, timeout_ms,
                     status);
}
