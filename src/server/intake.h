/* Bounds what the users connected to a replica can take of its loop and its memory before their
 * requests are even judged. A connection that sends much is read in turn with the others that do,
 * so a quiet one, a node's and Raft's are never far behind. A large request that there is no room
 * for is answered with ERROR_BUSY from its first bytes, and the rest is thrown away. */
#ifndef ALLOT_SERVER_INTAKE_H
#define ALLOT_SERVER_INTAKE_H

#include "base/common.h"

enum { LARGE_REQUEST_BYTES = 64 * 1024 };

struct caller;
struct callers;

/* A caller's part. Zero is one that has sent nothing. */
struct intake_place {
    int64_t turn, credit; /* What it may still spend in that turn of the loop. */
    struct caller *prev_waiting, *next_waiting;
    size_t arriving_bytes; /* Of a large frame that is on its way. */
    int64_t arriving_ms;
    struct caller *prev_arriving, *next_arriving;
};

struct intake *intake_open(struct callers *callers);

/* After the callers have gone. */
void intake_close(struct intake *intake);

/* The leader has said that it took more of what this replica forwarded: at least 256 KiB, as
 * server/callers.c weighs requests. */
void intake_count_taking(struct intake *intake);

/* These are for any caller that is connected here, and hold back only users. */
void intake_enter(struct caller *caller);
void intake_leave(struct caller *caller);

/* From the channel's hooks `frame`, `arrived` and `announced`. The first two may pause it. */
void intake_count_frame(struct caller *caller);
void intake_count_bytes(struct caller *caller, size_t size);
bool intake_make_room(struct caller *caller, struct bytes head, size_t size);

#endif
