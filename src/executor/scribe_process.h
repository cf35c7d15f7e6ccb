/* The process that writes one of a job's output files: see executor/scribe.h. */
#ifndef ALLOT_EXECUTOR_SCRIBE_PROCESS_H
#define ALLOT_EXECUTOR_SCRIBE_PROCESS_H

#include "executor/account.h"

struct scribe_file {
    const struct account *account;
    mode_t umask;
    const char *directory; /* The job's, which is never created. */
    const char *path;
    int64_t memory_mib; /* The most that it adds to a file that is held in memory; 0 is no limit. */
    bool truncates;
};

/* Closes every other descriptor, becomes the account, and appends all that the socket brings to the
 * file, creating its directories. It waits for room on a full disk, and sends back one message at
 * its first trouble. It is killed when the other end of the pipe `lifeline` closes. Returns its
 * exit status. */
int scribe_process_main(int socket, int lifeline, const struct scribe_file *file);

#endif
