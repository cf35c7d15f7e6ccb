/* Where the HTTP server listens, and the rule that it is loopback unless there is TLS. */
#ifndef ALLOT_HTTP_ENDPOINT_H
#define ALLOT_HTTP_ENDPOINT_H

#include <sys/socket.h>

#include "config/config.h"

struct endpoint {
    bool is_off;
    bool is_secure; /* Browsers reach it by HTTPS. */
    struct sockaddr_storage address;
    socklen_t address_size;
    const char *certificate, *key; /* PEM; NULL for plain HTTP. */
    const char *url;               /* Final once it listens. */
    const char *replica_address;   /* Where this machine dials its own replica. */
    int64_t timeout_ms;
};

bool endpoint_read(const struct server_config *config, struct endpoint *endpoint,
                   struct arena *arena, struct error *error);

/* Returns the socket, or -1. */
int endpoint_listen(const struct server_config *config, struct endpoint *endpoint,
                    struct arena *arena, struct error *error);

/* Whether it is a scheme, a host and perhaps a port, and so is safe to put in a header. */
bool url_is_origin(const char *url);

#endif
