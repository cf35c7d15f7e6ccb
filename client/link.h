/* One framed TLS connection to one replica. Nothing here blocks or raises SIGPIPE. */
#ifndef ALLOT_CLIENT_LINK_H
#define ALLOT_CLIENT_LINK_H

#include <poll.h>

#include "base/arena.h"
#include "wire/messages.h"
#include "wire/tls.h"

struct link;

enum link_event { LINK_WAITING, LINK_MESSAGE, LINK_FAILED };

/* Starts to connect; a failure shows in link_next. If the name has several addresses, `turn` says
 * which to try first. */
struct link *link_open(struct tls *tls, const struct credential *credential, const char *address,
                       size_t turn);
/* The same over a Unix socket that carries a frame in each packet. It takes the socket. */
struct link *link_adopt(int socket);
void link_close(struct link *link);

/* Whether the handshake is done. */
bool link_is_open(const struct link *link);

/* Bytes decrypted so far: a sign of life even in the middle of a long message. */
size_t link_received(const struct link *link);

/* Queues one frame on an open link. link_next writes it. */
void link_send(struct link *link, struct bytes frame);

/* Writes what it can of an open link's frames. Returns whether link_next has work that link_poll
 * would not show. */
bool link_flush(struct link *link);

/* Connects, writes and reads until there is a message, which is valid until the next call, or until
 * it would block. A failure is ERROR_DENIED for a rejected key and otherwise ERROR_UNAVAILABLE, and
 * only link_close may follow it. */
enum link_event link_next(struct link *link, struct message *message, struct error *error);

/* What to wait for after LINK_WAITING. */
struct pollfd link_poll(const struct link *link);

#endif
