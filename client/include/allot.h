/* liballot: submit and follow jobs on an Allot cluster.
 *
 * Every request finds a working replica by itself and retries through a failover. It waits for the
 * answer, unless it was begun with allot_submit_start. One thread uses a handle at a time, and a
 * child of fork opens its own. The library installs no signal handler and raises no SIGPIPE. It
 * ends the process if memory runs out.
 *
 * Later versions only add: functions, option names, result codes, and members at the end of
 * struct allot_job_status, which only the library allocates. */
#ifndef ALLOT_H
#define ALLOT_H

#include <poll.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ALLOT_API __attribute__((visibility("default")))

/* What every function that returns an int returns. Treat an unknown code as ALLOT_REFUSED. */
enum {
    ALLOT_OK = 0,
    ALLOT_REFUSED = 1,     /* By the rules or the cluster's state. Nothing was done. */
    ALLOT_USAGE = 2,       /* A malformed or missing option. */
    ALLOT_UNAVAILABLE = 3, /* The time ran out. The outcome of a write is unknown. */
    ALLOT_NOT_FOUND = 4,
    ALLOT_DENIED = 5,  /* The key was rejected, or its user lacks the role. */
    ALLOT_PENDING = 6, /* Only from allot_submit_start and allot_submit_resume. */
};

#define ALLOT_POLLFDS_MAX 64

struct allot;     /* A connection to a cluster. */
struct allot_job; /* A description of a job, which may be submitted many times. */

/* Valid until the next call on its handle. Times are milliseconds since the Unix epoch. */
struct allot_job_status {
    int64_t id;
    const char *state; /* As in `allot status`: "queued", "running", "succeeded" and so on. */
    const char *reason;
    int ended;
    int exit_status; /* What `allot wait` exits with, or -1 until it has ended. */
    int64_t attempts;
    int64_t submit_ms, end_ms; /* The end is 0 until it has ended. */
};

ALLOT_API const char *allot_version(void);

/* Reads a client configuration; NULL is the one that the `allot` command would read. The handle is
 * set even on failure, when only allot_error and allot_close may use it. */
ALLOT_API int allot_open(const char *config_path, struct allot **handle);
ALLOT_API void allot_close(struct allot *handle);

/* Why the last call on the handle or one of its jobs failed. */
ALLOT_API const char *allot_error(const struct allot *handle);

/* Bounds each later request, allot_wait apart. It starts as 10 s; below 0 is no limit. */
ALLOT_API void allot_set_timeout(struct allot *handle, int64_t timeout_ms);

/* A job that runs `arguments[0]`, with no shell, in the directory and environment that this process
 * has when it submits, and with the umask that it had at allot_open. Copies the arguments. Free it
 * before closing the handle. */
ALLOT_API struct allot_job *allot_job_new(struct allot *handle, const char *const *arguments,
                                          size_t count);
ALLOT_API void allot_job_free(struct allot_job *job);

/* Sets an option of `allot submit`, spelled as there without the dashes: ("min-runtime", "2h"). The
 * value is copied, and is NULL for an option that takes none. */
ALLOT_API int allot_job_set(struct allot_job *job, const char *option, const char *value);

/* Succeeds once a majority of the replicas has stored the job. Submitting again under the same
 * `request_id` gives the same job; NULL makes a new request id. */
ALLOT_API int allot_submit(struct allot_job *job, const char *request_id, int64_t *id);

/* allot_submit for an event loop, which may have a submit pending on each of many handles. While
 * the result is ALLOT_PENDING, wait for what allot_pollfds gives and call allot_submit_resume;
 * calling it early does no harm. Meanwhile the job may be freed, and the handle takes no other
 * request. Closing the handle leaves the outcome unknown. Neither call waits for the network.
 * Either may wait for the disk, to save the list of replicas when that or the nearest of them
 * changes. */
ALLOT_API int allot_submit_start(struct allot_job *job, const char *request_id, int64_t *id);
ALLOT_API int allot_submit_resume(struct allot *handle, int64_t *id);

/* What to pass to poll for a pending submit, and how many descriptors that is. They may change with
 * each allot_submit_resume. With nothing pending there are none, and the timeout is -1. */
ALLOT_API size_t allot_pollfds(const struct allot *handle, struct pollfd watched[ALLOT_POLLFDS_MAX],
                               int *timeout_ms);

/* Succeeds once the cancellation is stored. A running job still gets its notice and its grace. */
ALLOT_API int allot_cancel(struct allot *handle, int64_t id);

/* The request id of the last write, to retry under after ALLOT_UNAVAILABLE. */
ALLOT_API const char *allot_request_id(const struct allot *handle);

ALLOT_API int allot_status(struct allot *handle, int64_t id,
                           const struct allot_job_status **status);

/* As allot_status, once the job has ended. A timeout below 0 waits through any outage. */
ALLOT_API int allot_wait(struct allot *handle, int64_t id, int64_t timeout_ms,
                         const struct allot_job_status **status);

#ifdef __cplusplus
}
#endif

#endif
