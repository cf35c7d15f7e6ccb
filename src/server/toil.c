#include "server/toil.h"

#include "server/callers.h"

/* How often each kind of caller is told, and how many at most, so that telling costs little. The
 * rest may try another replica, which is safe. The nodes of a large cluster are more patient. */
static const struct {
    int64_t every_ms, most;
} paces[] = {[IDENTITY_USER] = {30, 128}, [IDENTITY_NODE] = {120, 512}};

/* A follower does not know which of the requests that it forwarded have been answered. */
static bool may_be_waiting(const struct caller *caller)
{
    return caller->channel && !caller->stream &&
           (caller->peer || caller->session->calls || caller->session->node);
}

static void reassure_callers(struct server *server, enum identity_kind kind)
{
    int64_t now_ms = (int64_t)(uv_hrtime() / 1000000), left = paces[kind].most;
    int64_t *told_ms = &server->callers->reassured_ms[kind];
    if (now_ms - max_i64((int64_t)uv_now(server->loop), *told_ms) < paces[kind].every_ms)
        return;
    *told_ms = now_ms;
    for (struct caller *caller = server->callers->all; caller && left; caller = caller->next)
        if (caller->session->principal.kind == kind && may_be_waiting(caller) &&
            !channel_backlog(caller->channel)) {
            session_push(caller->session, MESSAGE_WORKING, NULL, NULL);
            left--;
        }
}

void toil_reassure(struct machine *machine)
{
    struct server *server = CONTAINER_OF(machine, struct server, machine);
    if (!server->replica)
        return;
    replica_reassure(server->replica);
    reassure_callers(server, IDENTITY_USER);
    reassure_callers(server, IDENTITY_NODE);
    network_flush(server->network);
}
