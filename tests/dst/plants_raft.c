#include "raft/consensus_private.h"
#include "tests/dst/plants.h"

WRAP(guard_incoming_append);
WRAP(guard_outgoing_result);
WRAP(guard_holds_success);
WRAP(guard_outgoing_vote);
WRAP(guard_incoming_vote_request);
WRAP(guard_incoming_rejection);

void __wrap_guard_incoming_append(struct consensus *consensus, struct packet *append)
{
    int64_t commit = append->commit;
    __real_guard_incoming_append(consensus, append);
    if (plant == PLANT_STALE_TAIL)
        append->commit = commit;
}

void __wrap_guard_outgoing_result(struct consensus *consensus, struct packet *result)
{
    if (plant != PLANT_STALE_TAIL || result->rejected)
        __real_guard_outgoing_result(consensus, result);
}

bool __wrap_guard_holds_success(const struct consensus *consensus)
{
    return plant != PLANT_OLD_TERM_COMMIT && __real_guard_holds_success(consensus);
}

void __wrap_guard_outgoing_vote(const struct consensus *consensus, struct packet *vote)
{
    if (plant != PLANT_HIDDEN_TERM)
        __real_guard_outgoing_vote(consensus, vote);
}

void __wrap_guard_incoming_vote_request(const struct consensus *consensus, struct packet *request)
{
    if (plant != PLANT_ENDLESS_LOYALTY)
        __real_guard_incoming_vote_request(consensus, request);
}

bool __wrap_guard_incoming_rejection(const struct follower *follower, struct packet *rejection)
{
    return plant == PLANT_RAW_REJECTIONS || __real_guard_incoming_rejection(follower, rejection);
}
