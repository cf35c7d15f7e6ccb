/* Submits through liballot's public interface, as another program would. */
#include <allot.h>

#include "bench/load.h"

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

/* The job carries this process's environment as well as the payload. */
static bool submit(void *handle, const char *name, const char *payload, struct error *error)
{
    const char *arguments[] = {"true", payload};
    struct allot_job *job = allot_job_new(handle, arguments, COUNT_OF(arguments));
    int64_t id;
    bool failed = allot_job_set(job, "name", name) || allot_job_set(job, "budget", "bench") ||
                  allot_job_set(job, "gpus", "1") || allot_job_set(job, "min-runtime", "1m") ||
                  allot_submit(job, NULL, &id);
    allot_job_free(job);
    return !failed || REFUSE(error, "%s", allot_error(handle));
}

static void close_handle(void *handle)
{
    allot_close(handle);
}

const struct driver allot_driver = {"allot", open_handle, submit, close_handle};
