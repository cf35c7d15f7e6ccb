/* The executor's one connection to the cluster. It goes from replica to replica until one reaches a
 * leader, says hello, heartbeats, and starts again whenever that fails. See docs/protocol.md. */
#ifndef ALLOT_EXECUTOR_UPLINK_H
#define ALLOT_EXECUTOR_UPLINK_H

#include "wire/channel.h"
#include "wire/messages.h"

struct uplink;

/* What a hook is given is valid only during the call. */
struct uplink_hooks {
    /* A hello has gone out, so the node's whole set of attempts follows. */
    void (*greeting)(void *context);
    /* That set is complete. Refusing it sends the uplink to another replica. */
    bool (*welcomed)(void *context, const struct welcome *welcome, struct error *error);
    void (*assigned)(void *context, const struct assignment *assignment);
    void (*released)(void *context, const struct assignment *assignment);
    void (*stream_wanted)(void *context, const struct stream_dial *dial);
    struct heartbeat (*heartbeat)(void *context);
    void (*ordered)(void *context, const struct care_order *order);
    /* Some reports were turned away, and all should be sent again. */
    void (*reports_dropped)(void *context);
    /* Any other kind of message. Failing sends the uplink to another replica. */
    bool (*told)(void *context, const struct message *message, struct error *error);
};

/* All of it is borrowed for the uplink's life. */
struct uplink_options {
    uv_loop_t *loop;
    struct network *network;
    const struct credential *credential;
    const char **replicas;
    size_t n_replicas;
    const char *book_path; /* Where it keeps the addresses that it learns. Read only as it opens. */
    const struct node_join *join;
    const struct uplink_hooks *hooks;
    void *context;
    const char *first_replica; /* One of `replicas` to try first, or NULL for any. */
};

struct uplink *uplink_open(const struct uplink_options *options);

/* The join is ready, or has changed. Nothing is dialled until the first call. */
void uplink_introduce(struct uplink *uplink);

/* Sends a heartbeat now, if it is welcome. */
void uplink_beat(struct uplink *uplink);

/* The memory is freed as the loop runs. */
void uplink_close(struct uplink *uplink);

/* From a welcome until the connection or the leader is lost. */
bool uplink_is_welcome(const struct uplink *uplink);

/* Of the replica through which it is welcome, or NULL. */
const char *uplink_address(const struct uplink *uplink);

/* From `greeting` or `told`: sends a message whose reply, if any, is ignored. */
void uplink_tell(struct uplink *uplink, int64_t kind, const struct schema *schema,
                 const void *body);

/* Only while welcome. Reports that may not have arrived are followed by `welcomed` or
 * `reports_dropped`. */
void uplink_report(struct uplink *uplink, const struct node_report *reports);

#endif
