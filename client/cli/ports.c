#include "client/cli/ports.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/system.h"

enum { PORT_MIN = 10000, PORT_MAX = 65535, TRIES_MAX = 2000 };

static void read_ephemeral_range(long *low, long *high)
{
    struct buffer text = {0};
    *low = 32768;
    *high = 60999;
    if (file_read("/proc/sys/net/ipv4/ip_local_port_range", 64, &text, &(struct error){0})) {
        char *rest;
        *low = strtol(buffer_text(&text), &rest, 10);
        *high = strtol(rest, NULL, 10);
    }
    buffer_close(&text);
}

/* The bound socket, or -1 with errno. */
static int bind_new(const void *address, socklen_t size)
{
    int bound =
        socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bound < 0 || bind(bound, address, size) == 0)
        return bound;
    int cause = errno;
    close(bound);
    errno = cause;
    return -1;
}

/* The claim is an abstract socket name, which the kernel drops when its process ends. */
static bool try_port(int port)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "allot-dev-port-%d", port);
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int claim = bind_new(&name, sizeof name);
    if (claim < 0)
        return false;
    int probe = bind_new(&address, sizeof address), cause = errno;
    close(probe < 0 ? claim : probe);
    errno = cause;
    return probe >= 0;
}

bool port_reserve(int *port, struct error *error)
{
    long low, high;
    read_ephemeral_range(&low, &high);
    for (int i = 0; i < TRIES_MAX; i++) {
        *port = PORT_MIN + (int)(random_id() % (PORT_MAX - PORT_MIN + 1));
        /* Some machines make every port ephemeral; then any free one has to do. */
        bool ephemeral = *port >= low && *port <= high;
        if ((!ephemeral || i >= TRIES_MAX / 2) && try_port(*port))
            return true;
    }
    return FAIL(error, ERROR_SYSTEM, "cannot find a free port on 127.0.0.1: %s", strerror(errno));
}
