/* Between replicas, packets are lost, delayed, reordered and repeated. A client or executor has a
 * connection, which keeps its order as TCP does, but may stall or go dead without a word. */
#ifndef ALLOT_DST_NETWORK_H
#define ALLOT_DST_NETWORK_H

#include "server/session.h"

enum { HOSTS_MAX = 8 };

struct world;

struct drift {
    int64_t origin_ms, per_mille;
};

/* The network's side of a client or an executor. */
struct terminal {
    struct world *world;
    struct principal principal;
    void (*receive)(struct terminal *terminal, const struct message *message);
    struct connection *connection; /* NULL if it has none. */
    int64_t last_call;
    bool is_cut_off;
};

struct connection {
    struct terminal *terminal;
    struct host *host;
    struct session *session; /* From its first request until either end closes it. */
    bool is_reset;           /* Its replica has crashed since. */
    struct direction {
        int64_t clear_ms; /* When what has been sent will have arrived. */
        bool is_dead;
    } up, down;
};

enum parcel_kind {
    PARCEL_PACKET,
    PARCEL_CLOSE, /* Of a crashed replica's connections. */
    PARCEL_CLOCK,
    PARCEL_REQUEST,
    PARCEL_HANG_UP,
    PARCEL_REPLY, /* The only kind that is not for a replica. */
};

struct parcel {
    enum parcel_kind kind;
    int64_t from, to; /* Replicas' ids; 0 for a terminal. */
    struct connection *connection;
    struct bytes bytes;
    int64_t wall_ms;
    int64_t due_ms;
};

struct weather {
    bool is_cut[HOSTS_MAX + 1][HOSTS_MAX + 1]; /* By sender and receiver. */
    int64_t loss_percent, repeat_percent, congestion_percent;
    int64_t straggler_percent; /* These take up to several election timeouts. */
    int64_t extra_delay_ms_max;
    int64_t connection_trouble_percent;
};

/* Zero is an empty network in good order. */
struct network_model {
    struct weather weather;
    VECTOR(struct parcel) parcels; /* In order of sending. */
};

/* From one replica to another. The bytes are copied. */
void network_send(struct world *world, struct parcel parcel);

/* Delivers what is due, unless it is for a paused replica. */
void network_step(struct world *world);
void network_discard(struct world *world);

/* Returns its call number. With no connection it first dials, more often than not a leader. */
int64_t terminal_send(struct terminal *terminal, int64_t kind, const char *request_id,
                      const struct schema *schema, const void *body);

/* The same, given all of the message but its call number and body. */
int64_t terminal_post(struct terminal *terminal, struct message message,
                      const struct schema *schema, const void *body);

/* What it has sent still arrives, and nothing more comes back. */
void terminal_hang_up(struct terminal *terminal);

/* Reads the body of a message to a terminal, into the world's scratch. */
void terminal_decode(struct terminal *terminal, struct bytes bytes, const struct schema *schema,
                     void *object);

/* A session's `send`, with the connection as its owner. */
void connection_reply(void *connection, struct bytes frame);

#endif
