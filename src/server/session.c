#include "server/session.h"

#include <stdlib.h>

#include "core/identity.h"
#include "core/upkeep.h"

struct session *session_open(const struct principal *principal,
                             void (*send)(void *owner, struct bytes frame), void *owner)
{
    return must_copy(&(struct session){*principal, send, .owner = owner}, sizeof(struct session));
}

static void free_if_unused(struct session *session)
{
    if (!session->owner && !session->calls)
        free(session);
}

void session_close(struct session *session)
{
    ALLOT_ASSERT(!session->served);
    session->owner = NULL;
    free_if_unused(session);
}

const struct identity *session_identity(const struct session *session, const struct state *state,
                                        struct error *error)
{
    const struct principal *principal = &session->principal;
    const struct identity *identity = identity_find(state, principal->kind, principal->name);
    if (identity && identity_accepts(identity, principal->nonce) &&
        !secret_is_retired(state, principal->secret))
        return identity;
    error_set(error, ERROR_DENIED,
              "this cluster has no %s \"%s\" with this key: ask an administrator for a new one",
              label_of(identity_kind_labels, principal->kind), principal->name);
    return NULL;
}

static void send_message(struct session *session, struct message message,
                         const struct schema *schema, const void *body)
{
    if (!session->owner)
        return;
    struct buffer frame = {0};
    message_encode(&frame, message, schema, body);
    session->send(session->owner, buffer_bytes(&frame));
    buffer_close(&frame);
}

void session_push(struct session *session, enum message_kind kind, const struct schema *schema,
                  const void *body)
{
    send_message(session, (struct message){.kind = kind}, schema, body);
}

void session_reply(struct session *session, int64_t call, const struct schema *schema,
                   const void *body)
{
    send_message(session, (struct message){.kind = MESSAGE_REPLY, .call = call}, schema, body);
}

void session_refuse(struct session *session, int64_t call, const struct error *error)
{
    send_message(
        session,
        (struct message){
            .kind = MESSAGE_REPLY, .call = call, .code = error->code, .text = error->message},
        NULL, NULL);
}

void session_outdate(struct session *session, int64_t call, const struct error *error,
                     int64_t refusal, int64_t ago_ms)
{
    send_message(session,
                 (struct message){.kind = MESSAGE_REPLY,
                                  .call = call,
                                  .code = error->code,
                                  .text = error->message,
                                  .refusal = refusal,
                                  .refused_ago_ms = ago_ms},
                 NULL, NULL);
}

struct pending pending_open(struct session *session, int64_t call)
{
    session->calls++;
    return (struct pending){session, call};
}

void pending_close(struct pending *pending)
{
    pending->session->calls--;
    free_if_unused(pending->session);
    pending->session = NULL;
}
