/* Looks up an address without blocking, so that a slow name server is just one more slow replica.
 */
#ifndef ALLOT_CLIENT_RESOLVE_H
#define ALLOT_CLIENT_RESOLVE_H

#include <sys/socket.h>

#include "wire/address.h"

enum { RESOLVED_MAX = 8 };

struct resolved {
    int failure; /* From getaddrinfo. */
    size_t count;
    struct sockaddr_storage addresses[RESOLVED_MAX];
    socklen_t sizes[RESOLVED_MAX];
};

/* False if the host is a name, not a number. */
bool resolve_number(const struct address *address, struct resolved *resolved);

/* Returns a socket on which one `struct resolved` will arrive, or -1 with errno. Closing it
 * abandons the lookup. */
int resolve_name(const struct address *address);

#endif
