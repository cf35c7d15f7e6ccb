/* Finds and kills a job's processes through /proc. */
#ifndef ALLOT_EXECUTOR_PROCESSES_H
#define ALLOT_EXECUTOR_PROCESSES_H

#include "base/common.h"

/* The kernel reuses a pid, but within one boot never with the same start time. */
struct process {
    int64_t pid; /* 0 is no process. */
    int64_t start_ticks;
};

/* Zero if there is no such process. */
struct process process_identify(int64_t pid);

bool process_descends_from(int64_t pid, int64_t ancestor);

/* Returns once it has exited, which may be long ago. */
void process_await(struct process process);

/* Sends SIGKILL to the caller's children. Cheap, and enough for a subreaper that repeats it at each
 * SIGCHLD. False if this kernel does not list children. */
bool processes_kill_children(void);

/* Sends SIGKILL to the caller's descendants, even those under a parent that will not die. Reads
 * every process on the machine. */
void processes_kill_descendants(void);

/* What still tells a job's processes from others once their subreaper is dead. */
struct trail {
    struct process top;
    const char *mark; /* A NAME=VALUE in the job's environment and in no other. */
    int64_t uid;
    int64_t since_ticks; /* None of them is older. */
};

/* Kills the top process, the user's processes that carry the mark, and all that descend from or
 * share a session with those. Returns once they have gone, and says whether there were any. */
bool processes_sweep(const struct trail *trail);

/* Signals the processes of a group, or only its eldest, which is its leader while that lives. The
 * number of a group that has gone may be anyone's by now, so none outside `session` is touched. */
void processes_signal_group(int64_t session, int64_t group, bool eldest_only, int number);

#endif
