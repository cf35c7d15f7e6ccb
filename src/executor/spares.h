/* Shims whose attempts have ended, kept for a moment for the next ones. Forking a shim and ending
 * it cost more than a short job does. One that has held a job's environment serves only the same
 * Unix user again, and exits when its connection is closed. */
#ifndef ALLOT_EXECUTOR_SPARES_H
#define ALLOT_EXECUTOR_SPARES_H

#include <uv.h>

struct spares;

struct spares *spares_open(uv_loop_t *loop);

/* The memory is freed as the loop runs. */
void spares_close(struct spares *spares);

/* Takes over a shim's control connection. */
void spares_add(struct spares *spares, int control, const char *unix_user);

/* The connection of that user's newest, for the caller to close, or -1. */
int spares_take(struct spares *spares, const char *unix_user);

#endif
