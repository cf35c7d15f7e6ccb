#include "server/requests.h"

#include <string.h>

#include "core/identity.h"
#include "core/level.h"
#include "core/request.h"
#include "core/token.h"
#include "server/heartbeat.h"
#include "server/leader.h"
#include "server/queries.h"
#include "server/renewal.h"
#include "server/silence.h"
#include "server/stream_call.h"
#include "server/twin.h"
#include "server/watch.h"
#include "wire/codec.h"

enum { SESSION_CALLS_MAX = 4096, STRANGER_CALLS_MAX = 4 };

static void *decode(struct leader *leader, struct bytes bytes, const struct schema *schema,
                    struct error *error)
{
    void *body = arena_alloc(&leader->scratch, schema->size);
    if (codec_decode(bytes, schema, CODEC_STRICT, body, &leader->scratch, error))
        return body;
    error_wrap(error, "malformed request");
    return NULL;
}

/* A retry from another shell has another environment, and is the same request. */
static int64_t fingerprint(const struct command *command, const struct schema *schema)
{
    struct buffer encoded = {0};
    struct submit submit;
    const void *body = command->body;
    if (command->type == COMMAND_SUBMIT) {
        submit = *(const struct submit *)body;
        submit.environment = (struct bytes){0};
        submit.launch.umask = 0;
        body = &submit;
    }
    buffer_add_byte(&encoded, (uint8_t)command->type);
    codec_encode(&encoded, schema, body);
    struct digest digest = digest_of(buffer_bytes(&encoded));
    buffer_close(&encoded);
    uint64_t print = 0;
    for (size_t i = 0; i < sizeof print; i++)
        print = print << 8 | digest.bytes[i];
    return (int64_t)(print >> 1);
}

static bool add_key(struct leader *leader, struct receipt *receipt, struct error *error)
{
    const struct identity *identity = state_identity(&leader->machine->state, receipt->id);
    if (!identity_accepts(identity, receipt->nonce))
        return REFUSE(error, "that was done already, and the key that it gave %s has since ended",
                      identity->name);
    struct principal principal = {.kind = (enum identity_kind)identity->kind,
                                  .nonce = receipt->nonce};
    memcpy(principal.name, identity->name, strlen(identity->name) + 1);
    principal.secret = leader->host->secret_id;
    struct credential credential = credential_derive(leader->host->secret, &principal);
    char *key = arena_alloc(&leader->scratch, DIGEST_HEX_SIZE);
    hex_encode(credential.key.bytes, DIGEST_BYTES, key);
    receipt->identity = arena_copy_text(&leader->scratch, principal_format(&principal).text);
    receipt->key = key;
    return true;
}

/* Counts the request against its user for as long as it waits for the log. Of one from an unknown
 * identity, which counts against nobody, it keeps nothing. */
static struct waiter open_waiter(struct leader *leader, struct session *session,
                                 const struct identity *actor, const struct message *message,
                                 waiter_done *done)
{
    struct waiter waiter = {.done = done, .pending = pending_open(session, message->call)};
    if (!actor)
        return waiter;
    waiter.kind = message->kind;
    waiter.body = message->body;
    waiter.user = actor->kind == IDENTITY_USER ? actor->id : 0;
    if (waiter.user)
        throttle_count_waiting(&leader->throttle, waiter.user, waiter.body.size, 1);
    return waiter;
}

static void end_wait(struct leader *leader, const struct waiter *waiter)
{
    if (waiter->user)
        throttle_count_waiting(&leader->throttle, waiter->user, waiter->body.size, -1);
    throttle_end_jobs(&leader->throttle, waiter->user, waiter->jobs);
}

static void command_done(struct leader *leader, struct waiter *waiter,
                         const struct receipt *receipt, const struct error *error)
{
    struct pending pending = waiter->pending;
    struct receipt answer = *receipt;
    struct error refusal;
    end_wait(leader, waiter);
    if (error && error->code == ERROR_OUTDATED) {
        session_outdate(pending.session, pending.call, error, receipt->id,
                        leader_time_ms(leader) - receipt->at_ms);
    } else if (error) {
        session_refuse(pending.session, pending.call, error);
    } else if (waiter->kind == MESSAGE_HELLO) {
        const struct identity *node =
            identity_find(&leader->machine->state, IDENTITY_NODE, pending.session->principal.name);
        fleet_welcome(leader, pending, node->node);
    } else if (answer.nonce && !add_key(leader, &answer, &refusal)) {
        session_refuse(pending.session, pending.call, &refusal);
    } else {
        session_reply(pending.session, pending.call, &receipt_schema, &answer);
        steward_follow_up(leader, waiter->kind, receipt);
    }
}

/* What the leader refuses by its own lights, which may be otherwise for another copy. */
static bool vet(struct leader *leader, struct session *session, const struct identity *actor,
                const struct command *command, struct error *error)
{
    int64_t type = command->type;
    return level_admits_command(&leader->machine->state, command_rule(type), command->body,
                                error) &&
           steward_vet(leader, command, error) &&
           (type != COMMAND_POOL_SCALE || procurement_check(leader, command->body, error)) &&
           (type != COMMAND_NODE_GIVE_UP || silence_check_give_up(leader, command->body, error)) &&
           (type != COMMAND_NODE_JOIN ||
            twin_check(leader, session, actor->node, command->body, error));
}

/* Only the log can say that no other copy has been accepted, and see to it that none will be. */
static void refuse_by_log(struct leader *leader, struct session *session,
                          const struct identity *actor, const struct message *message,
                          int64_t print, const struct error *error)
{
    struct buffer encoded = {0};
    codec_encode(&encoded, &refusal_schema,
                 &(struct refusal){actor->id, message->request_id, print, message->copies,
                                   error->code, error->message});
    struct message in_its_place = {COMMAND_REFUSE, message->call, .body = buffer_bytes(&encoded)};
    proposer_add_command(&leader->proposer, (struct entry_command){.type = COMMAND_REFUSE},
                         open_waiter(leader, session, actor, &in_its_place, command_done));
    buffer_close(&encoded);
}

static bool take_command(struct leader *leader, struct session *session,
                         const struct identity *actor, const struct message *message,
                         struct error *error)
{
    int64_t type = message->kind == MESSAGE_HELLO ? COMMAND_NODE_JOIN : message->kind;
    const struct command_rule *rule = command_rule(type);
    struct command command = {.type = type, .request_id = message->request_id};
    bool has_id =
        *message->request_id && (actor->kind == IDENTITY_USER || type == COMMAND_NODE_EVICT);
    bool has_role = sender_check(rule->sender, actor, rule->name, error);
    if (!has_role && !has_id)
        return false;
    /* What is wrong in itself is wrong in every copy. */
    struct error *flaw = has_role ? error : &(struct error){0};
    command.body = decode(leader, message->body, rule->schema, flaw);
    if (!command.body || !command_check(&command, flaw))
        return false;
    struct entry_command encoded = {
        .type = type, .actor = actor->id, .nonce = session->principal.nonce};
    if (has_id) {
        encoded.request_id = message->request_id;
        encoded.fingerprint = fingerprint(&command, rule->schema);
        encoded.copies = message->copies;
        encoded.refusal = message->refusal;
    }
    if (!has_role || !vet(leader, session, actor, &command, error)) {
        if (!has_id || (message->copies != COPIES_UNANSWERED &&
                        !request_was_accepted(&leader->machine->state, actor, message->request_id,
                                              &leader->scratch)))
            return false;
        refuse_by_log(leader, session, actor, message, encoded.fingerprint, error);
        return true;
    }
    int64_t jobs = throttle_jobs_in(&command);
    if (!throttle_admit_jobs(&leader->throttle, actor, jobs, leader_monotonic_ms(leader), error))
        return false;
    if (rule->needs_entropy)
        encoded.entropy = leader->host->random(leader->host->context);
    struct waiter waiter = open_waiter(leader, session, actor, message, command_done);
    waiter.jobs = jobs;
    proposer_add_command(&leader->proposer, encoded, waiter);
    return true;
}

static bool answer_read(struct leader *leader, const struct waiter *waiter, struct error *error)
{
    struct pending pending = waiter->pending;
    const struct identity *actor =
        session_identity(pending.session, &leader->machine->state, error);
    if (!actor)
        return false;
    const struct query_rule *rule = query_rule(waiter->kind);
    if (!rule && waiter->kind != MESSAGE_STREAM_OPEN)
        return FAIL(error, ERROR_BUSY, "this identity has only just been added");
    if (rule && !sender_check(rule->sender, actor, rule->name, error))
        return false;
    const void *body =
        decode(leader, waiter->body, rule ? rule->schema : &stream_dial_schema, error);
    if (!body)
        return false;
    if (!rule)
        return stream_call(leader, actor, body, error);

    int64_t began_ms = leader_monotonic_ms(leader);
    if (!throttle_has_time(&leader->throttle, actor, began_ms, error))
        return false;
    struct asking asking = {.machine = leader->machine,
                            .outlook = leader_outlook(leader),
                            .arena = &leader->scratch,
                            .chores = leader->host->chores,
                            .upkeep = leader->host->upkeep};
    if (waiter->kind == QUERY_CLUSTER)
        leader->host->describe_cluster(leader->host->context,
                                       pending_open(pending.session, pending.call));
    else if (waiter->kind != QUERY_JOB || !watch_begin(leader, pending, body))
        query_answer(&asking, pending, waiter->kind, body);
    throttle_spend_time(&leader->throttle, actor, leader_monotonic_ms(leader) - began_ms);
    return true;
}

static void read_done(struct leader *leader, struct waiter *waiter, const struct receipt *receipt,
                      const struct error *unused)
{
    (void)receipt, (void)unused;
    struct error error;
    /* Waiting for another entry lets the loop turn. */
    if (waiter->pending.session->served &&
        throttle_is_crowded(&leader->throttle, leader_monotonic_ms(leader))) {
        struct waiter again = *waiter;
        again.pending = pending_open(waiter->pending.session, waiter->pending.call);
        proposer_add_read(&leader->proposer, again);
        return;
    }
    end_wait(leader, waiter);
    arena_reset(&leader->scratch);
    if (waiter->pending.session->served && !answer_read(leader, waiter, &error))
        session_refuse(waiter->pending.session, waiter->pending.call, &error);
}

/* The waiter's body is a request id. Its key or token has ended, so no later copy is accepted. */
static void lapse_confirmed(struct leader *leader, struct waiter *waiter,
                            const struct receipt *receipt, const struct error *unused)
{
    (void)receipt, (void)unused;
    const struct state *state = &leader->machine->state;
    struct session *session = waiter->pending.session;
    struct error error;
    end_wait(leader, waiter);
    if (session_identity(session, state, &error)) {
        if (waiter->user)
            error_set(&error, ERROR_SIGNED_OUT, "this token ended while the request was under way");
        else
            error_set(&error, ERROR_BUSY, "this identity has only just been added");
    }
    if (error.code != ERROR_BUSY)
        request_qualify_denial(
            state, identity_find(state, session->principal.kind, session->principal.name),
            arena_copy(&leader->scratch, waiter->body.data, waiter->body.size), &leader->scratch,
            &error);
    session_refuse(session, waiter->pending.call, &error);
}

/* Waits for the copies that are in the log already. */
static void confirm_lapse(struct leader *leader, struct session *session,
                          const struct identity *actor, const struct message *message)
{
    struct message id = {.call = message->call, .body = bytes_of_text(message->request_id)};
    struct waiter waiter = open_waiter(leader, session, actor, &id, lapse_confirmed);
    waiter.body = id.body;
    proposer_add_read(&leader->proposer, waiter);
}

static bool take(struct leader *leader, struct session *session, const struct message *message,
                 struct error *error)
{
    if (message->kind == MESSAGE_CENSUS)
        return muster_take(leader, session, message->body, error);
    bool is_command = command_rule(message->kind) || message->kind == MESSAGE_HELLO;
    bool is_read = query_rule(message->kind) || message->kind == MESSAGE_STREAM_OPEN;
    if (!is_command && !is_read && message->kind != MESSAGE_HEARTBEAT)
        return FAIL(error, ERROR_MALFORMED,
                    "Allot " ALLOT_VERSION " knows no request of kind %" PRId64, message->kind);

    const struct identity *actor = session_identity(session, &leader->machine->state, error);
    bool is_repeat = command_rule(message->kind) && message->copies == COPIES_UNANSWERED &&
                     request_check_id(message->request_id, &(struct error){0});
    /* The replica that took a token may be behind. Its key says nothing of the user's own. */
    bool is_signed_out = actor && message->token > 0 &&
                         !token_check_live(&leader->machine->state, actor, message->token,
                                           leader_time_ms(leader), &leader->scratch, error);
    if (is_signed_out && !is_repeat)
        return false;
    if (actor && !message->token)
        renewal_offer(leader, session, actor);
    else if (!actor && message->kind == MESSAGE_HELLO)
        muster_hail_stranger(leader, session);
    bool is_node = actor && actor->kind == IDENTITY_NODE;
    bool welcomed = is_node && fleet_hear(leader, session, actor->node);
    if (actor && message->kind == MESSAGE_HEARTBEAT) {
        if (!sender_check(SENDER_NODE, actor, "send a heartbeat", error))
            return false;
        return welcomed
                   ? heartbeat_take(leader, session, message, error)
                   : REFUSE(error, "the leader has not welcomed this connection: say hello again");
    }
    if (!actor && session->calls >= STRANGER_CALLS_MAX)
        return FAIL(error, ERROR_BUSY, "the leader is checking this connection's key");
    if (session->calls >= SESSION_CALLS_MAX)
        return FAIL(error, ERROR_BUSY, "this connection has its limit of %d unanswered requests",
                    SESSION_CALLS_MAX);
    if (!is_node && proposer_is_overloaded(&leader->proposer))
        return FAIL(error, ERROR_BUSY, "the leader has more requests than it can store; retry");
    if (actor && !throttle_admit(&leader->throttle, &leader->machine->state, actor,
                                 leader_monotonic_ms(leader), error))
        return false;
    if (is_repeat && (!actor || is_signed_out)) {
        confirm_lapse(leader, session, actor, message);
        return true;
    }
    if (actor && is_command)
        return take_command(leader, session, actor, message, error);
    /* An unknown identity is denied as a read is answered, since only a confirmed leader can be
     * sure of it. */
    proposer_add_read(&leader->proposer, open_waiter(leader, session, actor, message, read_done));
    return true;
}

void requests_take(struct leader *leader, struct session *session, const struct message *message)
{
    struct error error;
    if (!take(leader, session, message, &error))
        session_refuse(session, message->call, &error);
}
