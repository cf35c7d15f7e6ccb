/* Bounds the replies that users connected to a replica have yet to read, all together. Beyond the
 * bound, those who have been behind for longest lose their connections. */
#ifndef ALLOT_SERVER_UNREAD_H
#define ALLOT_SERVER_UNREAD_H

#include "base/common.h"

enum { UNREAD_BYTES_MAX = 128 << 20 };

struct caller;

/* Zero is nothing unread. */
struct unread {
    struct caller *behind; /* Longest first. */
    size_t bytes;          /* No less than they have unread. */
};

/* A caller's part. */
struct unread_place {
    size_t bytes;
    struct caller *prev, *next;
};

/* Call before sending. It may mark any user as overrun, this one too. */
void unread_add(struct unread *unread, struct caller *caller, size_t size);

void unread_forget(struct unread *unread, struct caller *caller);

/* A channel that outlives its caller is no longer counted. If this is false it holds too much for
 * that, which has been logged, and must be closed instead. */
bool unread_may_outlive(const struct caller *caller);

#endif
