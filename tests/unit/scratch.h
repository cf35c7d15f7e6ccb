/* Temporary directories and loopback ports for tests. */
#ifndef ALLOT_TESTS_SCRATCH_H
#define ALLOT_TESTS_SCRATCH_H

#include <arpa/inet.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/common.h"

struct scratch_path {
    char text[512];
};

static inline struct scratch_path scratch_make(void)
{
    struct scratch_path path;
    const char *parent = getenv("TMPDIR");
    snprintf(path.text, sizeof path.text, "%s/allot-test-XXXXXX", parent ? parent : "/tmp");
    ALLOT_ASSERT(mkdtemp(path.text));
    return path;
}

static inline struct scratch_path scratch_join(const struct scratch_path *parent, const char *name)
{
    struct scratch_path path;
    int size = snprintf(path.text, sizeof path.text, "%s/%s", parent->text, name);
    ALLOT_ASSERT((size_t)size < sizeof path.text);
    return path;
}

static inline int scratch_remove_one(const char *path, const struct stat *status, int kind,
                                     struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static inline void scratch_remove(const struct scratch_path *path)
{
    ALLOT_ASSERT(nftw(path->text, scratch_remove_one, 16, FTW_DEPTH | FTW_PHYS) == 0);
}

/* A loopback port that the kernel gives to nobody else until `holder` is closed. It refuses
 * connections until a listener with SO_REUSEADDR takes it. */
struct scratch_port {
    int holder, number;
    char address[32];
};

static inline struct scratch_port scratch_port(void)
{
    struct scratch_port port = {.holder = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int on = 1;
    ALLOT_ASSERT(port.holder >= 0);
    ALLOT_ASSERT(setsockopt(port.holder, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
                 bind(port.holder, (struct sockaddr *)&address, size) == 0 &&
                 getsockname(port.holder, (struct sockaddr *)&address, &size) == 0);
    port.number = ntohs(address.sin_port);
    snprintf(port.address, sizeof port.address, "127.0.0.1:%d", port.number);
    return port;
}

#endif
