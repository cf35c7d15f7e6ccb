/* Submits through liballot's public interface, as another program would. */
#include <allot.h>

#include "bench/load.h"

_Static_assert(ALLOT_POLLFDS_MAX <= LOAD_POLLFDS_MAX, "the generator has room");

static void *open_handle(const char *config_path, int64_t timeout_ms, struct error *error)
{
    struct allot *handle;
    if (allot_open(config_path, &handle) != ALLOT_OK) {
        error_set(error, ERROR_SYSTEM, "%s", allot_error(handle));
        allot_close(handle);
        return NULL;
    }
    allot_set_timeout(handle, timeout_ms);
    return handle;
}

static enum load_step step_of(struct allot *handle, int result, struct error *error)
{
    if (result == ALLOT_OK || result == ALLOT_PENDING)
        return result == ALLOT_OK ? LOAD_ACKNOWLEDGED : LOAD_PENDING;
    error_set(error, ERROR_REFUSED, "%s", allot_error(handle));
    return LOAD_FAILED;
}

/* The job carries this process's environment as well as the payload. */
static enum load_step start(void *handle, const char *name, const char *payload,
                            struct error *error)
{
    const char *arguments[] = {"true", payload};
    const char *options[][2] = {
        {"name", name}, {"budget", "bench"}, {"gpus", "1"}, {"min-runtime", "1m"}};
    struct allot_job *job = allot_job_new(handle, arguments, COUNT_OF(arguments));
    int result = ALLOT_OK;
    for (size_t i = 0; i < COUNT_OF(options) && result == ALLOT_OK; i++)
        result = allot_job_set(job, options[i][0], options[i][1]);
    if (result == ALLOT_OK)
        result = allot_submit_start(job, NULL, &(int64_t){0});
    allot_job_free(job);
    return step_of(handle, result, error);
}

static size_t watch(void *handle, struct pollfd *watched, int *timeout_ms)
{
    return allot_pollfds(handle, watched, timeout_ms);
}

static enum load_step resume(void *handle, struct error *error)
{
    return step_of(handle, allot_submit_resume(handle, &(int64_t){0}), error);
}

static void close_handle(void *handle)
{
    allot_close(handle);
}

const struct driver allot_driver = {"allot", open_handle, start, watch, resume, close_handle};
