/* A shim's consoles (wire/console.h): the job's terminal, if it has one, and the processes that
 * clients have started inside the job. Those are the shim's children, and die with the job. */
#ifndef ALLOT_EXECUTOR_CONSOLES_H
#define ALLOT_EXECUTOR_CONSOLES_H

#include "executor/program.h"
#include "executor/record.h"

enum { CONSOLES_MAX = 128 };

/* Fill in the first members, which are borrowed, and zero the rest. It costs nothing until used. */
struct consoles {
    int shim_epoll; /* Gets one descriptor, as `data.fd`. */
    const struct record *record;
    const struct program *program;
    const bool *killing;
    /* Gets all that is written to the job's terminal. */
    void (*transcribe)(void *context, struct bytes data);
    void *context;

    bool is_open;
    int epoll, timer;
    struct console *list;
    size_t count;
    int notice_signal; /* 0 until the notice. */
};

/* Makes the job's terminal, and gives the top process's descriptors for the caller to close. */
bool consoles_open_terminal(struct consoles *consoles, const struct assignment *assignment,
                            int streams[3], struct error *error);

/* Takes a socket that leads to a client. */
void consoles_accept(struct consoles *consoles, int socket);

/* For when `epoll` is readable. */
void consoles_serve(struct consoles *consoles);

/* Any child of the shim has exited, with this status of waitpid's. */
void consoles_reap(struct consoles *consoles, pid_t pid, int status);

/* Signals the processes that were started to take the notice. */
void consoles_warn(struct consoles *consoles, int signal);

/* The top process has been sent its stop notice. */
void consoles_notice(struct consoles *consoles, int signal);

/* Gives connected clients a few seconds to take the last output, and frees everything. */
void consoles_close(struct consoles *consoles);

#endif
