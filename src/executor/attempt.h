/* The executor's side of one attempt: it launches or adopts the shim, mirrors the shim's record,
 * holds back an early stop, and knows when a report is due. */
#ifndef ALLOT_EXECUTOR_ATTEMPT_H
#define ALLOT_EXECUTOR_ATTEMPT_H

#include <uthash.h>
#include <uv.h>

#include "executor/blame.h"
#include "executor/nursery.h"
#include "executor/record.h"

struct attempt;

/* What the attempts of one node share. The hooks never run from inside a call to this module. */
struct attempt_setting {
    uv_loop_t *loop;
    const struct spool *spool;
    struct nursery *nursery;
    struct spares *spares;
    bool allow_root;
    const struct cgroups *cgroups;
    const struct gpu *gpus; /* All that the machine has, by number; none if they are pretend. */
    size_t n_gpus;
    int64_t kill_timeout_ms; /* 0 is the default. */
    /* The leader should hear of it. The hook may close it. */
    void (*report_due)(void *context, struct attempt *attempt);
    /* It has more output, or has ended. Runs before `report_due`. */
    void (*output_changed)(void *context, struct attempt *attempt);
    /* One of its processes wants a console on that rank. The hook takes the socket. */
    void (*console_wanted)(void *context, struct attempt *attempt, int64_t rank, int socket);
    void *context;
};

struct attempt {
    struct attempt_id id;
    struct record record;

    /* The node's own. */
    UT_hash_handle hh;
    struct buffer unlaunched; /* The encoded assignment, until it is launched or given up. */
    bool listed;              /* Assigned since the last hello. */
    bool stray;               /* The cluster has no such attempt here any more. */
    bool unreported;
    struct blame blame;

    /* Private. */
    const struct attempt_setting *setting;
    struct arena text;
    uv_poll_t *control; /* NULL without a shim. */
    char *unix_user; /* Whose spare its shim may become: only while it has its first connection. */
    uv_timer_t timer;
    int64_t min_runtime_ms, stop;
    int64_t confirmed_ms;  /* Its age when a report last fell due. */
    int64_t recover_at_ms; /* When to look for its shim, or clear up after it; 0 is never. */
    bool stuck, swept, doomed, ordered_notice, holding_back, watching;
    int64_t grace_ends_ms; /* If not 0, by then, since the node is being evicted. */
    bool first_ended, ordered_finish;
};

struct attempt *attempt_open(const struct attempt_setting *setting, struct attempt_id id);

/* Leaves the shim and the files alone. The memory is freed as the loop runs. */
void attempt_close(struct attempt *attempt);

/* A new attempt takes exactly one of these three. A launch that fails leaves no trace, and may be
 * tried again. */
bool attempt_launch(struct attempt *attempt, const struct assignment *assignment, int64_t port,
                    struct error *error);
void attempt_adopt(struct attempt *attempt);
void attempt_end_unlaunched(struct attempt *attempt, enum ending ending, const char *detail);

/* Takes the latest word on its protection and its stop. */
void attempt_assign(struct attempt *attempt, const struct assignment *assignment);

/* Kills it without notice; it ends as lost. Lets the shim of an ended attempt go. */
void attempt_kill(struct attempt *attempt);

/* Asks for one `output_changed`, when there is output that none has run for. */
void attempt_watch_output(struct attempt *attempt);

/* A socket on which its shim serves one client of a console, or -1. */
int attempt_open_console(struct attempt *attempt);

static inline bool attempt_has_ended(const struct attempt *attempt)
{
    return attempt->record.ending != ENDING_NONE;
}

/* Its processes have outlived the kill for too long. `report_due` runs when that comes true. */
static inline bool attempt_is_stuck(const struct attempt *attempt)
{
    return attempt->stuck && !attempt_has_ended(attempt);
}

#endif
