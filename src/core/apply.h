/* The one way to change the state. A command is checked and then applied whole, or refused with
 * nothing changed; a refusal is an ordinary result, the same on every replica. */
#ifndef ALLOT_CORE_APPLY_H
#define ALLOT_CORE_APPLY_H

#include "core/state.h"

/* Who may send a command or a query. */
enum sender {
    SENDER_LEADER,
    SENDER_NODE,
    SENDER_USER,    /* Any person. */
    SENDER_MEMBER,  /* Any person but an auditor, who changes nothing. */
    SENDER_MANAGER, /* Of any budget, or an administrator. The request checks which: role.h. */
    SENDER_AUDITOR, /* Or an administrator. */
    SENDER_ADMINISTRATOR,
    SENDER_KEY_HOLDER, /* Any person or node. */
};

struct command {
    int64_t type;
    int64_t actor;          /* The identity that the connection proved; 0 for the leader itself. */
    int64_t nonce;          /* That it proved it with. */
    const char *request_id; /* NULL or "" for none. */
    int64_t fingerprint;    /* Tells a retry from another request under the same id. */
    int64_t entropy;        /* A random number, for the commands that need one. */
    const void *body;
    int64_t copies;  /* An enum copies. */
    int64_t refusal; /* The last under its id that the sender knew of: request.h. */
};

/* A command being applied. */
struct call {
    struct state *state;
    struct identity *actor; /* NULL for the leader. */
    int64_t entropy;
    struct receipt *receipt;
    struct error *error;
};

struct command_rule {
    const char *name;
    enum sender sender;
    bool needs_entropy;
    const struct schema *schema;
    bool (*check)(const void *body, struct error *error); /* What needs no state; may be NULL. */
    bool (*apply)(struct call *call, const void *body);
    int64_t level; /* The feature level that added it, if not the first: level.h. */
};

/* NULL for a type that this version does not know. */
const struct command_rule *command_rule(int64_t type);

/* In role.c. Fails with ERROR_DENIED, naming the missing role. `actor` is NULL for the leader. */
bool sender_check(enum sender sender, const struct identity *actor, const char *doing,
                  struct error *error);

/* What can be refused without looking at the state. command_apply does this again. */
bool command_check(const struct command *command, struct error *error);

/* Between state_begin and state_commit. The receipt's text lasts until the next state_begin. */
bool command_apply(struct state *state, const struct command *command, struct receipt *receipt,
                   struct error *error);

#endif
