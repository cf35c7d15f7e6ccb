/* Request ids, which make a retried command happen once. The receipt of an accepted command is kept
 * for REQUEST_ID_KEPT_MS, up to REQUEST_IDS_MAX for each identity.
 *
 * So is a refusal, if other copies may be on their way. It gets a number, and a copy that does not
 * repeat that number is outdated. Only a sender that is still waiting can learn it and try again.
 */
#ifndef ALLOT_CORE_REQUEST_H
#define ALLOT_CORE_REQUEST_H

#include "core/apply.h"

enum recall {
    RECALL_NEW,
    RECALL_RETRY,    /* The call's receipt is filled in. */
    RECALL_CONFLICT, /* The call's error is filled in. */
    RECALL_OUTDATED, /* So it is here, and the receipt has the refusal's number and time. */
};

struct remembered {
    int64_t place; /* In the identity's line. */
    int64_t time_ms;
    int64_t fingerprint;
    struct receipt receipt;
    bool is_refusal; /* Its number is its place. */
};

/* Ids wait to expire in bundles, so that a request writes one record and not two. */
enum { REQUEST_BUNDLE_IDS = 16 };

struct request_bundle {
    int64_t time_ms; /* Of the last. */
    const char *ids; /* Each ended by a newline. */
};

/* What the leader would have refused without the log, if this had been the only copy. */
struct refusal {
    int64_t actor;
    const char *request_id;
    int64_t fingerprint, copies;
    int64_t code;
    const char *text;
};

extern const struct schema remembered_schema, request_bundle_schema, refusal_schema;

/* NULL and "" pass. */
bool request_check_id(const char *request_id, struct error *error);

bool request_was_accepted(const struct state *state, const struct identity *identity,
                          const char *request_id, struct arena *arena);

enum recall request_recall(struct call *call, const struct command *command);
void request_remember(struct call *call, const struct command *command, bool is_accepted);

/* An identity's old ids go as it makes new requests. This takes each identity in turn, and forgets
 * a few ids of one that has stopped. Call it for every entry. */
void requests_sweep(struct state *state);

/* For the audit: whether its record has the ids that are in no bundle. */
bool requests_add_up(const struct identity *identity);

/* For a command that is refused, with the call's error, before it could be recalled. True, with
 * the receipt, if another copy was accepted. Otherwise none will be. */
bool request_settle(struct call *call, const struct command *command);

/* For a sender who may no longer have the receipt: if a copy was accepted, turns the error into
 * ERROR_UNAVAILABLE, which does not say that nothing changed. The identity may be NULL. */
void request_qualify_denial(const struct state *state, const struct identity *identity,
                            const char *request_id, struct arena *arena, struct error *error);

bool refusal_check(const void *body, struct error *error);

/* Its result is that of the command that it stands for. */
bool refusal_apply(struct call *call, const void *body);

#endif
