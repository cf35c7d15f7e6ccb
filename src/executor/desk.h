/* The shim's side of a job's kit (wire/kit.h): it makes the directory, and answers the job's own
 * processes on the socket there. They can ask only about their own attempt. */
#ifndef ALLOT_EXECUTOR_DESK_H
#define ALLOT_EXECUTOR_DESK_H

#include "executor/account.h"

enum { DESK_CALLERS_MAX = 32 };

struct shim;

/* Zero is a job without one. */
struct desk {
    bool is_open;
    int listener;
    int callers[DESK_CALLERS_MAX]; /* A ring of those yet to speak, or -1. The eldest makes way. */
    size_t next;
};

/* Does nothing unless the launcher is `once`. */
bool desk_open(struct shim *shim, const struct account *account, struct error *error);

/* False if the descriptor, which is readable, is not one of the desk's. */
bool desk_serve(struct shim *shim, int descriptor);

#endif
