/* What the load generator needs from a system: one write at a time on a connection, with no
 * blocking. */
#ifndef ALLOT_BENCH_LOAD_H
#define ALLOT_BENCH_LOAD_H

#include <poll.h>

#include "base/error.h"

enum { LOAD_NAME_BYTES_MAX = 64, LOAD_PAYLOAD_BYTES = 200, LOAD_POLLFDS_MAX = 64 };

enum load_step { LOAD_PENDING, LOAD_ACKNOWLEDGED, LOAD_FAILED };

struct driver {
    const char *name;
    /* A write that takes longer than the timeout fails. */
    void *(*open)(const char *target, int64_t timeout_ms, struct error *error);
    /* Begins to store the payload, which is text of LOAD_PAYLOAD_BYTES. */
    enum load_step (*start)(void *connection, const char *name, const char *payload,
                            struct error *error);
    /* While that is pending: what to wait for before each resume. */
    size_t (*watch)(void *connection, struct pollfd *watched, int *timeout_ms);
    enum load_step (*resume)(void *connection, struct error *error);
    void (*close)(void *connection);
};

extern const struct driver allot_driver, etcd_driver;

#endif
