#include "executor/vigil.h"

#include <stdlib.h>
#include <string.h>

#include "wire/messages.h"

enum {
    /* How long a replica may be silent before a ping: with a call unanswered, and with none. */
    QUIET_AWAITING_MS = 100,
    QUIET_IDLE_MS = 1000,
    /* A replica that answers pings, but for this long no call, is left too. */
    ANSWER_MS_MAX = 15000,
};

void vigil_close(struct vigil *vigil)
{
    free(vigil->calls.items);
}

void vigil_begin(struct vigil *vigil, int64_t dialled_ms, int64_t now_ms)
{
    vigil->allowance_ms = 2 * (now_ms - dialled_ms);
    vigil_heard(vigil, now_ms);
}

void vigil_sent(struct vigil *vigil, struct open_call call)
{
    if (call.kind == MESSAGE_PING) {
        vigil->pinged = true;
        vigil->pinged_ms = call.sent_ms;
    } else {
        VECTOR_PUSH(&vigil->calls, call);
    }
}

void vigil_heard(struct vigil *vigil, int64_t now_ms)
{
    vigil->heard_ms = now_ms;
    vigil->pinged = false;
}

bool vigil_answered(struct vigil *vigil, int64_t number, int64_t *kind)
{
    struct open_call *calls = vigil->calls.items;
    size_t at = 0;
    while (at < vigil->calls.count && calls[at].number != number)
        at++;
    if (at == vigil->calls.count)
        return false;
    *kind = calls[at].kind;
    vigil->allowance_ms = min_i64(vigil->allowance_ms, 4 * (vigil->heard_ms - calls[at].sent_ms));
    memmove(&calls[at], &calls[at + 1], (--vigil->calls.count - at) * sizeof *calls);
    return true;
}

int64_t vigil_due_ms(const struct vigil *vigil, int64_t patience_ms)
{
    if (vigil->pinged)
        return vigil->pinged_ms + patience_ms + vigil->allowance_ms;
    int64_t idle_ms = vigil->heard_ms + QUIET_IDLE_MS + vigil->spread_ms;
    if (!vigil->calls.count)
        return idle_ms;
    return min_i64(idle_ms, max_i64(vigil->heard_ms, vigil->calls.items[0].sent_ms) +
                                QUIET_AWAITING_MS + vigil->spread_ms / 4);
}

bool vigil_check(const struct vigil *vigil, int64_t patience_ms, int64_t now_ms,
                 struct error *error)
{
    if (vigil->pinged && now_ms >= vigil_due_ms(vigil, patience_ms))
        return FAIL(error, ERROR_UNAVAILABLE, "the replica did not answer a ping");
    if (vigil->calls.count && now_ms - vigil->calls.items[0].sent_ms >= ANSWER_MS_MAX)
        return FAIL(error, ERROR_UNAVAILABLE, "the replica did not pass on the leader's answer");
    return true;
}
