#include "core/request.h"

#include <string.h>

#include "base/text.h"

static const struct field remembered_fields[] = {
    FIELD(1, remembered, place),       FIELD(2, remembered, time_ms),
    FIELD(3, remembered, fingerprint), FIELD(4, remembered, receipt, .schema = &receipt_schema),
    FIELD(5, remembered, is_refusal),
};
SCHEMA(remembered);

static const struct field request_bundle_fields[] = {
    FIELD(1, request_bundle, time_ms),
    FIELD(2, request_bundle, ids),
};
SCHEMA(request_bundle);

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

static int64_t count_kept(const struct identity *identity)
{
    return identity->requests_made - identity->requests_expired;
}

static struct record_key bundle_key(const struct identity *identity, int64_t last_place)
{
    return record_key2(RECORD_REQUEST_LINE, identity->id, last_place);
}

/* The last ids, which are in the identity's own record, count as made just now. */
static struct request_bundle first_bundle(struct state *state, const struct identity *identity)
{
    struct record_key key = bundle_key(identity, identity->requests_expired + REQUEST_BUNDLE_IDS);
    struct request_bundle bundle = {state->cluster.now_ms, identity->last_requests};
    if (count_kept(identity) >= REQUEST_BUNDLE_IDS)
        ALLOT_ASSERT(state->archive->get(state->archive, &key, &request_bundle_schema, &bundle,
                                         &state->scratch));
    return bundle;
}

static void forget_first_bundle(struct state *state, struct identity *identity)
{
    struct archive *archive = state->archive;
    bool is_stored = count_kept(identity) >= REQUEST_BUNDLE_IDS;
    for (const char *end, *id = first_bundle(state, identity).ids; (end = strchr(id, '\n'));
         id = end + 1) {
        struct record_key key = record_key(RECORD_REQUEST, identity->id);
        struct remembered earlier;
        record_key_add(&key, (struct bytes){(const uint8_t *)id, (size_t)(end - id)});
        identity->requests_expired++;
        /* An id that was used again now belongs to a later place. */
        if (archive->get(archive, &key, &remembered_schema, &earlier, &state->scratch) &&
            earlier.place == identity->requests_expired)
            archive->remove(archive, &key);
    }
    struct record_key key = bundle_key(identity, identity->requests_expired);
    if (is_stored)
        archive->remove(archive, &key);
    else
        *identity->last_requests = 0;
    identity->oldest_request_ms = first_bundle(state, identity).time_ms;
    state_touch(state, RECORD_IDENTITY, identity->id, &identity->changed);
}

static bool has_bundle_to_forget(const struct state *state, const struct identity *identity)
{
    return count_kept(identity) - REQUEST_BUNDLE_IDS >= REQUEST_IDS_MAX ||
           (count_kept(identity) &&
            state->cluster.now_ms - identity->oldest_request_ms >= REQUEST_ID_KEPT_MS);
}

/* Returns its place. */
static int64_t join_line(struct state *state, struct identity *identity, const char *request_id)
{
    size_t size = strlen(identity->last_requests);
    identity->last_requests = must_resize(identity->last_requests, size + strlen(request_id) + 2);
    memcpy(stpcpy(identity->last_requests + size, request_id), "\n", 2);
    identity->requests_made++;
    if (count_kept(identity) <= REQUEST_BUNDLE_IDS)
        identity->oldest_request_ms = state->cluster.now_ms;
    if (count_kept(identity) % REQUEST_BUNDLE_IDS == 0) {
        struct record_key key = bundle_key(identity, identity->requests_made);
        state->archive->put(
            state->archive, &key, &request_bundle_schema,
            &(struct request_bundle){state->cluster.now_ms, identity->last_requests});
        *identity->last_requests = 0;
    }
    state_touch(state, RECORD_IDENTITY, identity->id, &identity->changed);
    return identity->requests_made;
}

void request_remember(struct call *call, const struct command *command, bool is_accepted)
{
    if (!is_accepted && command->copies == COPIES_NONE)
        return;
    struct state *state = call->state;
    struct identity *identity = call->actor;
    if (has_bundle_to_forget(state, identity))
        forget_first_bundle(state, identity);
    struct record_key key = request_key(identity, command->request_id);
    struct remembered outcome = {join_line(state, identity, command->request_id),
                                 state->cluster.now_ms, command->fingerprint,
                                 .is_refusal = !is_accepted};
    if (is_accepted)
        outcome.receipt = *call->receipt;
    state->archive->put(state->archive, &key, &remembered_schema, &outcome);
}

void requests_sweep(struct state *state)
{
    if (!state->identities.count)
        return;
    int64_t id = state->cluster.swept_identity % (int64_t)state->identities.count + 1;
    if (has_bundle_to_forget(state, state_identity(state, id)))
        forget_first_bundle(state, state_identity(state, id));
    else
        state->cluster.swept_identity = id;
}

bool requests_add_up(const struct identity *identity)
{
    int64_t count = 0;
    for (const char *at = identity->last_requests; *at; at++)
        count += *at == '\n';
    return count == count_kept(identity) % REQUEST_BUNDLE_IDS;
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
