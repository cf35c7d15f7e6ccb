/* One console, in the shim. Only executor/consoles.c uses this. */
#ifndef ALLOT_EXECUTOR_CONSOLE_H
#define ALLOT_EXECUTOR_CONSOLE_H

#include "executor/consoles.h"
#include "executor/tether.h"

/* A new connection is one too, with no id, until it has said which it wants. */
struct console {
    struct console *prev, *next;
    struct consoles *consoles;
    bool joined, gone; /* It has an id; it is to be freed. */
    int64_t id, visitor;

    struct watched peer;
    bool state_due, peer_is_full;
    int64_t heard_ms, patience_ms;

    pid_t pid; /* 0 before the start and after the exit, and for the job's terminal. */
    bool takes_notice;
    struct watched failure;
    struct tether tether;
    struct console_state state;
    char reason[REASON_BYTES_MAX];

    /* Of the job's terminal. */
    bool is_shell;   /* The top process is the user's $SHELL. */
    bool unattended; /* Nobody is expected, so old output makes way for new. */
    int64_t full_ms; /* Since when the process has had to wait, or 0. */
};

static inline bool console_is_jobs(const struct console *console)
{
    return console->joined && console->id == CONSOLE_OF_JOB;
}

/* Closes its descriptors, and hangs up on its process. */
void console_close(struct console *console);

void console_signal(const struct console *console, int number);

/* Closes the connection, first sending the reason if there is one. */
void console_dismiss(struct console *console, const struct error *why);

/* Takes the connection, in place of any other. */
void console_connect(struct console *console, int socket, int64_t visitor);

/* Acts on a message from the client that has joined it. */
bool console_obey(struct console *console, const struct message *message, struct arena *arena,
                  struct error *error);

/* Moves what can be moved, and watches for more. */
void console_step(struct console *console);

#endif
