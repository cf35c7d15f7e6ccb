/* A framed TLS connection on a libuv loop. No callback runs from inside a call to this module. The
 * process must ignore SIGPIPE. */
#ifndef ALLOT_WIRE_CHANNEL_H
#define ALLOT_WIRE_CHANNEL_H

#include <uv.h>

#include "wire/tls.h"

/* For each listener. Further connections wait in the kernel's queue. */
enum { HANDSHAKES_MAX = 512, ADMISSIONS_PER_TURN = 32 /* Of the loop, which Raft shares. */ };

/* What the channels of one loop share: TLS, a read buffer, and the flush before the loop sleeps. */
struct network;
struct channel;
struct listener;

struct channel_hooks {
    /* The handshake is done. */
    void (*opened)(void *context, struct channel *channel);
    /* The frame is valid only during the call. */
    void (*frame)(void *context, struct channel *channel, struct bytes frame);
    /* Optional. A frame over the limit was announced. Nothing more is read; the hook may send a
     * last frame, which is flushed before `closed` follows. */
    void (*oversized)(void *context, struct channel *channel, size_t size);
    /* Optional. The backlog, which was not empty, has all been written. */
    void (*drained)(void *context, struct channel *channel);
    /* The connection failed or ended. The channel is freed after the call. */
    void (*closed)(void *context, struct channel *channel, const struct error *why);
    /* Optional. This much was read, and its whole frames have been delivered. */
    void (*arrived)(void *context, struct channel *channel, size_t size);
    /* Optional, after each read that ends inside a frame of this size, with as much of it as has
     * come. If it returns false, that frame is thrown away and takes no memory. */
    bool (*announced)(void *context, struct channel *channel, struct bytes head, size_t size);
};

/* `secret` is NULL in a process that only dials. */
struct network *network_open(uv_loop_t *loop, const struct digest *secret, struct error *error);

/* Close the channels and listeners first, and run the loop afterwards. */
void network_close(struct network *network);

struct tls *network_tls(struct network *network);

/* Each has a descriptor, or is about to. */
size_t network_count_channels(const struct network *network);

/* Writes what was sent on every channel now. It otherwise happens just before the loop sleeps,
 * after every uv_idle, uv_check and uv_timer callback of that turn. */
void network_flush(struct network *network);

/* `accepted` gets each channel whose handshake succeeded, and must adopt or close it. Only a
 * replica's identity may use a protocol other than PROTOCOL_CLIENT. */
struct listener *listener_open(struct network *network, const char *address,
                               void (*accepted)(void *context, struct channel *channel),
                               void *context, struct error *error);
void listener_close(struct listener *listener);

/* Resolves the address afresh, off the loop. Ends in `opened`, or in `closed` within `timeout_ms`.
 */
struct channel *channel_dial(struct network *network, const char *address,
                             const struct credential *credential, enum protocol protocol,
                             int64_t timeout_ms);

/* Says who hears from the channel, and the largest frame it takes. The hooks are borrowed. */
void channel_adopt(struct channel *channel, const struct channel_hooks *hooks, void *context,
                   size_t frame_bytes_max);

/* Of an accepted channel. */
const struct principal *channel_principal(const struct channel *channel);
enum protocol channel_protocol(const struct channel *channel);

/* Copies and queues one frame, also before the handshake is done. The caller bounds the backlog. */
void channel_send(struct channel *channel, struct bytes frame);

/* Bytes sent and not yet taken by the kernel. */
size_t channel_backlog(const struct channel *channel);

/* Fails the channel when the other end has taken nothing that was sent for this long. Without it,
 * TCP's retries grow so far apart that a healed network goes unnoticed for many seconds. */
void channel_limit_unanswered(struct channel *channel, int64_t limit_ms);

/* Reads no more than this at a time, which bounds what a pause leaves in memory. 0 is the most. */
void channel_limit_reads(struct channel *channel, size_t size);

/* While paused, no frame is delivered and the socket is not read. */
void channel_pause(struct channel *channel, bool paused);

/* Both end the caller's use of the channel: no hook runs afterwards. `channel_close` drops the
 * backlog; `channel_finish` first spends a bounded time writing it. Either may be called from a
 * hook other than `closed`. */
void channel_close(struct channel *channel);
void channel_finish(struct channel *channel);

#endif
