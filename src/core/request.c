#include "core/request.h"

/* More than one, so that the line shrinks faster than it grows. */
enum { EXPIRIES_PER_REQUEST = 2 };

static const struct field remembered_fields[] = {
    FIELD(1, remembered, place),
    FIELD(2, remembered, time_ms),
    FIELD(3, remembered, fingerprint),
    FIELD(4, remembered, receipt, .schema = &receipt_schema),
};
SCHEMA(remembered);

static struct record_key request_key(const struct identity *identity, const char *request_id)
{
    struct record_key key = record_key(RECORD_REQUEST, identity->id);
    record_key_add(&key, bytes_of_text(request_id));
    return key;
}

enum recall request_recall(struct call *call, const struct command *command)
{
    struct state *state = call->state;
    struct record_key key = request_key(call->actor, command->request_id);
    struct remembered earlier;
    if (!state->archive->get(state->archive, &key, &remembered_schema, &earlier, &state->scratch) ||
        state->cluster.now_ms - earlier.time_ms >= REQUEST_ID_KEPT_MS)
        return RECALL_NEW;
    if (earlier.fingerprint != command->fingerprint) {
        error_set(call->error, ERROR_REFUSED,
                  "the request id \"%s\" was used %s ago for a different request: choose another",
                  command->request_id,
                  show_rough_duration(state->cluster.now_ms - earlier.time_ms).text);
        return RECALL_CONFLICT;
    }
    *call->receipt = earlier.receipt;
    return RECALL_RETRY;
}

static struct ticket first_ticket(struct state *state, const struct identity *identity)
{
    struct record_key key =
        record_key2(RECORD_REQUEST_LINE, identity->id, identity->requests_expired + 1);
    struct ticket ticket;
    ALLOT_ASSERT(
        state->archive->get(state->archive, &key, &ticket_schema, &ticket, &state->scratch));
    return ticket;
}

static void forget_oldest(struct state *state, struct identity *identity)
{
    struct archive *archive = state->archive;
    struct record_key key = request_key(identity, first_ticket(state, identity).request_id);
    struct remembered earlier;
    identity->requests_expired++;
    /* An id that was used again after its time now belongs to a later ticket. */
    if (archive->get(archive, &key, &remembered_schema, &earlier, &state->scratch) &&
        earlier.place == identity->requests_expired)
        archive->remove(archive, &key);
    key = record_key2(RECORD_REQUEST_LINE, identity->id, identity->requests_expired);
    archive->remove(archive, &key);
    identity->oldest_request_ms = first_ticket(state, identity).time_ms;
}

void request_remember(struct call *call, const struct command *command)
{
    struct state *state = call->state;
    struct identity *identity = call->actor;
    int64_t now_ms = state->cluster.now_ms, place = ++identity->requests_made;
    if (place == 1)
        identity->oldest_request_ms = now_ms;
    state_touch(state, RECORD_IDENTITY, identity->id, &identity->changed);

    struct record_key key = request_key(identity, command->request_id);
    state->archive->put(state->archive, &key, &remembered_schema,
                        &(struct remembered){place, now_ms, command->fingerprint, *call->receipt});
    key = record_key2(RECORD_REQUEST_LINE, identity->id, place);
    state->archive->put(state->archive, &key, &ticket_schema,
                        &(struct ticket){.time_ms = now_ms, .request_id = command->request_id});

    for (int i = 0; i < EXPIRIES_PER_REQUEST; i++)
        if (place - identity->requests_expired > REQUEST_IDS_MAX ||
            now_ms - identity->oldest_request_ms >= REQUEST_ID_KEPT_MS)
            forget_oldest(state, identity);
}
