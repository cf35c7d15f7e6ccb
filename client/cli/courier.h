/* Carries a named shell's state between this machine and its node, for as long as we are attached,
 * so that the shell can return where no filesystem is shared. It is a child process, which talks to
 * kept/courier.sh on a console of its own. The node says, a line at a time:
 *
 *     want PARCEL               Answered with a line giving the archive's size, and the archive
 *     parcel PARCEL STAMP SIZE  Followed by the archive
 *     large PARCEL              It is too large to send
 *     forget                    The user wants nothing kept */
#ifndef ALLOT_CLI_COURIER_H
#define ALLOT_CLI_COURIER_H

#include <sys/types.h>

#include "client/cli/locker.h"

struct courier {
    pid_t pid;   /* 0 if there is none. */
    int trouble; /* A pipe that says what went wrong, if anything, and closes when it ends. */
};

/* For a job that is under way. In one that is not that locker's shell, it ends at once. */
struct courier courier_start(const struct locker *locker, const struct job_view *job);

/* Lets it fetch the last of the state, and notes any trouble. Without `hurry` the job has ended. */
void courier_finish(struct courier courier, bool hurry);

/* The child's side of that talk. Zero all but `locker`, and close the buffers afterwards. */
struct courier_round {
    const struct locker *locker;
    struct buffer heard, to_say;
    size_t said;
    bool wanted[PARCELS]; /* Each is given once. */
    bool left_behind;     /* A parcel that is too large. */
};

/* Takes more of what the node says, and acts on as much as is whole. */
bool courier_hear(struct courier_round *round, struct bytes more, struct error *error);

#endif
