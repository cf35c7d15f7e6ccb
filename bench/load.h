/* What the load generator needs from a system: blocking writes, one at a time on a connection. */
#ifndef ALLOT_BENCH_LOAD_H
#define ALLOT_BENCH_LOAD_H

#include "base/error.h"

enum { LOAD_NAME_BYTES_MAX = 64, LOAD_PAYLOAD_BYTES = 200 };

struct driver {
    const char *name;
    /* The connection is used by one thread at a time, and no call waits past the timeout. */
    void *(*open)(const char *target, int64_t timeout_ms, struct error *error);
    /* Stores the payload, which is text of LOAD_PAYLOAD_BYTES. True only once acknowledged. */
    bool (*write)(void *connection, const char *name, const char *payload, struct error *error);
    void (*close)(void *connection);
};

extern const struct driver allot_driver, etcd_driver;

#endif
