#include "server/stream_call.h"

#include "base/log.h"
#include "core/history.h"
#include "core/identity.h"

/* The first node of a running job with the launcher `once` asks for consoles on the others. Nothing
 * leads back to it, where the job's terminal is. */
static bool is_of_the_gang(const struct state *state, const struct identity *actor,
                           const struct stream_request *request)
{
    const struct job *job = job_table_get(&state->jobs, request->job);
    if (actor->kind != IDENTITY_NODE || request->purpose != STREAM_CONSOLE || !job ||
        !job->runs_once || !job->attempt || !job->attempt->launch_ms ||
        job->attempt->number != request->attempt)
        return false;
    const struct member *first = job->attempt->members;
    return first->node == actor->node && !first->ending && request->rank > 0;
}

bool stream_call(struct leader *leader, const struct identity *actor,
                 const struct stream_dial *dial, struct error *error)
{
    const struct state *state = &leader->machine->state;
    const struct stream_request *request = &dial->request;
    bool is_console = request->purpose == STREAM_CONSOLE;
    bool is_fellow = is_of_the_gang(state, actor, request);
    if (!is_fellow && !sender_check(SENDER_USER, actor, "read output", error))
        return false;
    const struct job *job = history_job(state, request->job, &leader->scratch, error);
    if (!job)
        return false;
    if (!is_fellow && !identity_controls(actor, job))
        return FAIL(error, ERROR_DENIED,
                    "only its owner, %s, or an administrator may %s job %" PRId64,
                    state_identity(state, job->user)->name,
                    is_console ? "enter" : "see the output of", job->id);
    const struct attempt *attempt = history_attempt(state, job, request->attempt, &leader->scratch);
    if (!attempt)
        return FAIL(error, ERROR_NOT_FOUND,
                    "job %" PRId64 " has no attempt %" PRId64 "; it has had %" PRId64, job->id,
                    request->attempt, job->attempts);
    if (request->rank < 0 || (size_t)request->rank >= attempt->n_members)
        return FAIL(error, ERROR_NOT_FOUND,
                    "job %" PRId64 " has no rank %" PRId64 "; its last is %zu", job->id,
                    request->rank, attempt->n_members - 1);
    const struct node *node = state_node(state, attempt->members[request->rank].node);
    struct session *executor = fleet_session(&leader->fleet, node->id);
    if (!executor)
        return FAIL(error, node->lost ? ERROR_REFUSED : ERROR_UNAVAILABLE,
                    "%s is on the node %s, which is %s", is_console ? "it" : "the output",
                    node->name,
                    node->removed ? "no longer in the cluster"
                    : node->lost  ? "lost"
                                  : "not connected");
    if (is_console && !is_fellow && actor->id != job->user)
        log_info("%s enters job %" PRId64 " of %s on %s", actor->name, job->id,
                 state_identity(state, job->user)->name, node->name);
    session_push(executor, MESSAGE_STREAM_DIAL, &stream_dial_schema, dial);
    return true;
}
