/* The shim's ends of one process's standard streams, which are three pipes or a terminal, and the
 * bytes on their way through them. Nothing here blocks. */
#ifndef ALLOT_EXECUTOR_TETHER_H
#define ALLOT_EXECUTOR_TETHER_H

#include <sys/types.h>

#include "base/error.h"
#include "wire/console.h"

/* A descriptor, or -1, and what an epoll set is watching it for. */
struct watched {
    int descriptor;
    uint32_t events;
};

void watched_set(struct watched *watched, int epoll, uint32_t events, void *owner);
void watched_close(struct watched *watched, int epoll);

struct tether {
    int epoll;
    struct watched ends[LANES];
    /* A terminal's other side, or -1. While we hold it, a process that closes its streams does not
     * look like a hang-up. */
    int terminal;
    int64_t rows, columns;
    struct inbox in;
    struct outbox out[LANES]; /* But for LANE_IN. */
    int64_t last_bytes;       /* Read since the process exited. */
};

/* Puts the process's own three descriptors in `streams`, for the caller to close. On failure
 * tether_close is still due. */
bool tether_open(struct tether *tether, bool terminal, int streams[LANES], struct error *error);
void tether_init(struct tether *tether, int epoll);
void tether_close(struct tether *tether);

/* Does nothing without a terminal, or for a size that none has. */
void tether_resize(struct tether *tether, int64_t rows, int64_t columns);

/* The process group that has the terminal's keyboard, or 0. */
pid_t tether_foreground(const struct tether *tether);

/* Gives the process what it will take of `in`. What it has closed its input to is dropped. */
void tether_write(struct tether *tether);

/* Whether the lane's window is full, so that the process waits. */
bool tether_is_full(const struct tether *tether, enum console_lane lane);

/* Adds one piece to the lane's outbox, and returns it; it is empty if there is none for now. Once
 * the process has `exited`, the window is ignored and an empty read closes the lane: descendants
 * that still hold it are not waited for. */
struct bytes tether_read(struct tether *tether, enum console_lane lane, bool exited);

/* Has the epoll set report `owner` when there is something to do. */
void tether_watch(struct tether *tether, void *owner);

#endif
