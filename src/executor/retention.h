/* Removes the output of released attempts, oldest first, when it is too old or there is too much.
 */
#ifndef ALLOT_EXECUTOR_RETENTION_H
#define ALLOT_EXECUTOR_RETENTION_H

#include <uv.h>

#include "base/units.h"
#include "executor/spool.h"

struct retention_limits {
    int64_t age_ms, bytes, attempts;
};

#define RETENTION_LIMITS                                                                           \
    ((struct retention_limits){.age_ms = 7 * DAY_MS, .bytes = INT64_C(8) << 30, .attempts = 50000})

struct retention;

/* Lists the spool, which may take a while. `root` is borrowed. */
struct retention *retention_open(uv_loop_t *loop, const char *root, struct retention_limits limits,
                                 struct error *error);

/* The memory is freed as the loop runs. */
void retention_close(struct retention *retention);

/* The attempt has just been released. */
void retention_add(struct retention *retention, struct attempt_id id);

#endif
