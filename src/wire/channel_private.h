/* What network.c, channel.c, dial.c and listener.c share. */
#ifndef ALLOT_WIRE_CHANNEL_PRIVATE_H
#define ALLOT_WIRE_CHANNEL_PRIVATE_H

#include <openssl/bio.h>

#include "base/buffer.h"
#include "wire/channel.h"

enum {
    NETWORK_READ_BYTES = 256 * 1024,
    HANDSHAKE_MS_MAX = 10 * 1000,
    CROWDED_HANDSHAKE_MS_MAX = 1000, /* For one that has shown no key, while others wait. */
};

/* A place in a circular list. A list's head, and a link that is in no list, point to themselves. */
struct link {
    struct link *previous, *next;
};

static inline void link_init(struct link *link)
{
    link->previous = link->next = link;
}

static inline bool link_is_alone(const struct link *link)
{
    return link->next == link;
}

static inline void link_remove(struct link *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    link_init(link);
}

/* Does nothing to a link that is in a list already. */
static inline void link_append(struct link *head, struct link *link)
{
    if (!link_is_alone(link))
        return;
    *link = (struct link){head->previous, head};
    head->previous->next = link;
    head->previous = link;
}

/* Bytes pass through the buffers here, so an idle channel has none of its own. */
struct network {
    uv_loop_t *loop;
    struct tls *tls;
    BIO_METHOD *method;
    uv_prepare_t before_sleep;
    uv_idle_t awake;
    size_t holds;         /* Its owner and its channels. */
    struct link unsent;   /* Channels with something to write. */
    struct link noticed;  /* Channels with something to tell their hooks. */
    struct link leaving;  /* Channels after channel_finish. */
    struct bytes arrived; /* Ciphertext that the current SSL call may read. */
    struct buffer sealed; /* Ciphertext that it wrote. */
    struct buffer opened; /* Plaintext from one read. */
    char read_buffer[NETWORK_READ_BYTES];
};

enum channel_state {
    CHANNEL_CONNECTING,
    CHANNEL_HANDSHAKING,
    CHANNEL_OPEN,
    CHANNEL_SHUT, /* Finished and written; waits for the other end to close. */
    CHANNEL_DEAD,
};

struct channel {
    struct network *network;
    enum channel_state state;
    size_t holds; /* Its timer, and what libuv has yet to call back. */
    uv_tcp_t *socket;
    uv_timer_t deadline;
    SSL *session;
    const struct channel_hooks *hooks;
    void *context;
    size_t frame_bytes_max, read_bytes;
    size_t unwanted; /* What is still to come of a frame that is being thrown away. */
    struct buffer input, output;
    size_t output_sealed; /* How much of `output` has been written. */
    unsigned unanswered_ms_max;
    bool paused, finishing, unwritable, owes_drained;
    struct error *failure; /* For `closed`, once the frames that came before it are delivered. */
    struct link unsent, noticed, leaving;
};

void network_release(struct network *network);
BIO *network_new_bio(struct network *network);
void network_write_soon(struct channel *channel);
void network_notify_soon(struct channel *channel);

/* Owns the session. Fails with ERROR_UNAVAILABLE unless it opens within `timeout_ms`. */
struct channel *channel_new(struct network *network, SSL *session, int64_t timeout_ms);
void channel_release(struct channel *channel);

/* The second only ever brings the deadline forward. */
void channel_set_deadline(struct channel *channel, int64_t within_ms);
void channel_hurry(struct channel *channel, int64_t within_ms);

/* Replaces the socket with an unconnected one. */
void channel_new_socket(struct channel *channel);

/* The socket has connected. */
void channel_start(struct channel *channel);

/* Arranges for `closed` to run. The first failure is the one reported. */
void channel_fail(struct channel *channel, const struct error *why);

/* For the network's two lists. Only the second runs hooks. */
void channel_write(struct channel *channel);
void channel_notify(struct channel *channel);

#endif
