#include "core/request.h"

#include <string.h>

#include "base/text.h"

/* More than one, so that the line shrinks faster than it grows. */
enum { EXPIRIES_PER_REQUEST = 2 };

static const struct field remembered_fields[] = {
    FIELD(1, remembered, place),       FIELD(2, remembered, time_ms),
    FIELD(3, remembered, fingerprint), FIELD(4, remembered, receipt, .schema = &receipt_schema),
    FIELD(5, remembered, is_refusal),
};
SCHEMA(remembered);

static const struct field refusal_fields[] = {
    FIELD(1, refusal, actor),  FIELD(2, refusal, request_id), FIELD(3, refusal, fingerprint),
    FIELD(4, refusal, copies), FIELD(5, refusal, code),       FIELD(6, refusal, text),
};
SCHEMA(refusal);

bool request_check_id(const char *request_id, struct error *error)
{
    return !request_id ||
           (strlen(request_id) <= REQUEST_ID_BYTES_MAX && text_is_printable(request_id)) ||
           REFUSE(error, "a request id is up to %d bytes of printable text", REQUEST_ID_BYTES_MAX);
}

static struct record_key request_key(const struct identity *identity, const char *request_id)
{
    struct record_key key = record_key(RECORD_REQUEST, identity->id);
    record_key_add(&key, bytes_of_text(request_id));
    return key;
}

static bool find(const struct state *state, const struct identity *identity, const char *request_id,
                 struct remembered *earlier, struct arena *arena)
{
    struct record_key key = request_key(identity, request_id);
    return state->archive->get(state->archive, &key, &remembered_schema, earlier, arena) &&
           state->cluster.now_ms - earlier->time_ms < REQUEST_ID_KEPT_MS;
}

bool request_was_accepted(const struct state *state, const struct identity *identity,
                          const char *request_id, struct arena *arena)
{
    struct remembered earlier;
    return find(state, identity, request_id, &earlier, arena) && !earlier.is_refusal;
}

enum recall request_recall(struct call *call, const struct command *command)
{
    struct state *state = call->state;
    struct remembered earlier;
    if (!find(state, call->actor, command->request_id, &earlier, &state->scratch) ||
        (earlier.is_refusal && command->refusal == earlier.place))
        return RECALL_NEW;
    if (earlier.is_refusal) {
        error_set(call->error, ERROR_OUTDATED,
                  "another request with the id \"%s\" has been refused, so this one was not done: "
                  "send it again",
                  command->request_id);
        *call->receipt = (struct receipt){.id = earlier.place, .at_ms = earlier.time_ms};
        return RECALL_OUTDATED;
    }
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

void request_remember(struct call *call, const struct command *command, bool is_accepted)
{
    if (!is_accepted && command->copies == COPIES_NONE)
        return;
    struct state *state = call->state;
    struct identity *identity = call->actor;
    int64_t now_ms = state->cluster.now_ms, place = ++identity->requests_made;
    if (place == 1)
        identity->oldest_request_ms = now_ms;
    state_touch(state, RECORD_IDENTITY, identity->id, &identity->changed);

    struct record_key key = request_key(identity, command->request_id);
    struct remembered outcome = {place, now_ms, command->fingerprint, .is_refusal = !is_accepted};
    if (is_accepted)
        outcome.receipt = *call->receipt;
    state->archive->put(state->archive, &key, &remembered_schema, &outcome);
    key = record_key2(RECORD_REQUEST_LINE, identity->id, place);
    state->archive->put(state->archive, &key, &ticket_schema,
                        &(struct ticket){.time_ms = now_ms, .request_id = command->request_id});

    for (int i = 0; i < EXPIRIES_PER_REQUEST; i++)
        if (place - identity->requests_expired > REQUEST_IDS_MAX ||
            now_ms - identity->oldest_request_ms >= REQUEST_ID_KEPT_MS)
            forget_oldest(state, identity);
}

void request_qualify_denial(const struct state *state, const struct identity *identity,
                            const char *request_id, struct arena *arena, struct error *error)
{
    if (!identity || !request_id || !request_was_accepted(state, identity, request_id, arena))
        return;
    error->code = ERROR_UNAVAILABLE;
    error_wrap(error, "an earlier copy was accepted, but its answer cannot be given");
}

bool request_settle(struct call *call, const struct command *command)
{
    struct state *state = call->state;
    struct remembered earlier;
    if (!find(state, call->actor, command->request_id, &earlier, &state->scratch) ||
        earlier.is_refusal) {
        request_remember(call, command, false);
        return false;
    }
    if (earlier.fingerprint != command->fingerprint)
        return false;
    /* Someone who has lost the role gets no key by asking again. */
    if (call->error->code != ERROR_DENIED || !earlier.receipt.nonce) {
        *call->receipt = earlier.receipt;
        return true;
    }
    if (command->copies == COPIES_UNANSWERED)
        request_qualify_denial(state, call->actor, command->request_id, &state->scratch,
                               call->error);
    else
        error_wrap(call->error, "that was done already, but its key cannot be given again");
    return false;
}

bool refusal_check(const void *body, struct error *error)
{
    const struct refusal *refusal = body;
    if (refusal->code < ERROR_REFUSED || refusal->code >= ERROR_OUTDATED || !*refusal->request_id)
        return REFUSE(error, "a refusal needs an error's code and a request id");
    return request_check_id(refusal->request_id, error);
}

bool refusal_apply(struct call *call, const void *body)
{
    const struct refusal *refusal = body;
    if (refusal->actor < 1 || (size_t)refusal->actor > call->state->identities.count)
        return FAIL(call->error, ERROR_NOT_FOUND, "there is no identity %" PRId64, refusal->actor);
    struct call original = *call;
    original.actor = state_identity(call->state, refusal->actor);
    error_set(call->error, (enum error_code)refusal->code, "%s", refusal->text);
    return request_settle(&original, &(struct command){.request_id = refusal->request_id,
                                                       .fingerprint = refusal->fingerprint,
                                                       .copies = refusal->copies});
}
