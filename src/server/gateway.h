/* The replica's side of its HTTP server: whom a token stands for, readiness, and what has changed.
 */
#ifndef ALLOT_SERVER_GATEWAY_H
#define ALLOT_SERVER_GATEWAY_H

#include "server/feed.h"
#include "server/metrics.h"

struct server;

/* Zero is one that serves nothing. */
struct gateway {
    struct http *http;
    struct feed feed;
    struct metrics metrics;
};

/* Once the replica is open. Close it whether this succeeds or not. */
bool gateway_open(struct server *server, struct error *error);
void gateway_close(struct gateway *gateway);

void gateway_applied(struct server *server, int64_t index);

/* Cluster time stands still between entries, and a token must expire all the same. */
int64_t gateway_now_ms(const struct server *server);

/* Why the replica should be sent no requests now, or NULL. */
const char *gateway_trouble(const struct server *server);

#endif
