#include "server/unread.h"

#include <utlist.h>

#include "base/log.h"
#include "server/callers.h"

enum {
    UNCOUNTED_BYTES = 4096,
    OUTLIVING_BYTES_MAX = 256 << 10,
    /* Making this much room at a time keeps the recounts rare. */
    RELIEVED_BYTES = UNREAD_BYTES_MAX - UNREAD_BYTES_MAX / 8,
};

void unread_forget(struct unread *unread, struct caller *caller)
{
    if (!caller->unread.bytes)
        return;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it takes the list to be in any state. */
    DL_DELETE2(unread->behind, caller, unread.prev, unread.next);
    unread->bytes -= caller->unread.bytes;
    caller->unread.bytes = 0;
}

static void count(struct unread *unread, struct caller *caller, size_t bytes)
{
    if (bytes <= UNCOUNTED_BYTES) {
        unread_forget(unread, caller);
        return;
    }
    if (!caller->unread.bytes)
        DL_APPEND2(unread->behind, caller, unread.prev, unread.next);
    unread->bytes = unread->bytes - caller->unread.bytes + bytes;
    caller->unread.bytes = bytes;
}

static void log_closing(const struct caller *caller, size_t bytes)
{
    log_warning("closing a connection of %s, which has not read %zu KiB of replies",
                caller->session->principal.name, bytes >> 10);
}

bool unread_may_outlive(const struct caller *caller)
{
    size_t backlog = channel_backlog(caller->channel);
    if (backlog > OUTLIVING_BYTES_MAX)
        log_closing(caller, backlog);
    return backlog <= OUTLIVING_BYTES_MAX;
}

static void make_room(struct unread *unread, size_t size)
{
    for (struct caller *one = unread->behind, *next; one; one = next) {
        next = one->unread.next;
        count(unread, one, channel_backlog(one->channel));
    }
    while (unread->behind && unread->bytes + size > RELIEVED_BYTES) {
        struct caller *slowest = unread->behind;
        log_closing(slowest, slowest->unread.bytes);
        unread_forget(unread, slowest);
        caller_overrun(slowest);
    }
}

void unread_add(struct unread *unread, struct caller *caller, size_t size)
{
    size_t backlog = channel_backlog(caller->channel);
    count(unread, caller, backlog);
    if (unread->bytes + size > UNREAD_BYTES_MAX)
        make_room(unread, size);
    if (!caller->overrun)
        count(unread, caller, backlog + size);
}
