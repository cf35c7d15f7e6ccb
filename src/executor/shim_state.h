/* What the parts of a shim share: shim.c (the loop and the executor), lifespan.c (the processes)
 * and capture.c (their output). */
#ifndef ALLOT_EXECUTOR_SHIM_STATE_H
#define ALLOT_EXECUTOR_SHIM_STATE_H

#include "executor/consoles.h"
#include "executor/desk.h"
#include "executor/output.h"
#include "executor/program.h"
#include "executor/scribe.h"

#define NEVER INT64_MAX

struct shim {
    struct arena arena;
    struct shim_task task;
    struct attempt_id id;
    struct record record;
    bool saved; /* The record on disk is current. */
    char detail[REASON_BYTES_MAX];

    int epoll, signals, listener, executor; /* The last is -1 while none is connected. */
    bool dismissed;                         /* Nobody will ask for the record any more. */
    bool is_spent;                          /* It takes no attempt after this one. */

    struct program program; /* Each pipe is -1 once closed, and the pid 0 once reaped. */
    struct output_writer output;
    struct scribes scribes;
    struct consoles consoles;
    struct desk desk;
    bool output_is_news, output_is_watched;

    enum ending ending; /* What will be recorded when the processes have gone. */
    bool stopping;      /* The grace has begun. */
    bool warned;        /* Of its time limit, as advice. */
    bool killing;
    int64_t kill_at_ms, kill_again_ms;
    int64_t memory_look_at_ms, socket_look_at_ms;
};

/* Both ignore a descriptor of -1. The second closes it, and sets it to that. */
void shim_watch(struct shim *shim, int descriptor);
void shim_unwatch(struct shim *shim, int *descriptor);

/* Sends the record, if an executor is connected. Publishing saves it first. */
void shim_tell_executor(struct shim *shim);
void shim_publish(struct shim *shim);

void shim_set_ending(struct shim *shim, enum ending ending, const char *detail);

#endif
