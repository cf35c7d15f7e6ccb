/* A client or executor, as the code that answers it sees it: connected here, or through another
 * replica. */
#ifndef ALLOT_SERVER_SESSION_H
#define ALLOT_SERVER_SESSION_H

#include "core/state.h"
#include "wire/keys.h"
#include "wire/messages.h"

struct session {
    struct principal principal;
    void (*send)(void *owner, struct bytes frame);
    void *owner;      /* NULL once it has gone. */
    int64_t calls;    /* Unanswered; the session lives until they are. */
    int64_t node;     /* That it speaks for, once the leader has welcomed it. */
    int64_t instance; /* From its hello. */
    struct watch *watches;
    int64_t renewed_for;         /* The last new secret that it was considered for. */
    bool served;                 /* It has spoken to this replica as the leader. */
    struct session *prev, *next; /* Among those that have. */
};

/* A request that will be answered later. It keeps its session's memory alive. */
struct pending {
    struct session *session;
    int64_t call;
};

struct session *session_open(const struct principal *principal,
                             void (*send)(void *owner, struct bytes frame), void *owner);

/* Nothing more is sent. The leader has forgotten it first. */
void session_close(struct session *session);

/* The identity that the session proved, if the state says that it is valid. */
const struct identity *session_identity(const struct session *session, const struct state *state,
                                        struct error *error);

/* `schema` is NULL for no body. */
void session_push(struct session *session, enum message_kind kind, const struct schema *schema,
                  const void *body);
void session_reply(struct session *session, int64_t call, const struct schema *schema,
                   const void *body);
void session_refuse(struct session *session, int64_t call, const struct error *error);

/* The same for ERROR_OUTDATED. */
void session_outdate(struct session *session, int64_t call, const struct error *error,
                     int64_t refusal, int64_t ago_ms);

struct pending pending_open(struct session *session, int64_t call);
void pending_close(struct pending *pending);

#endif
