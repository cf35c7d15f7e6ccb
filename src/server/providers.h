/* Runs the grow and shrink commands that this replica's own file names: docs/elastic.md. Nothing
 * waits for one, and it outlives both the leadership and the process. */
#ifndef ALLOT_SERVER_PROVIDERS_H
#define ALLOT_SERVER_PROVIDERS_H

#include "config/config.h"
#include "server/procurement.h"

struct server;

/* Zero has nothing to do. */
struct providers {
    struct provider_run *runs; /* Oldest first; those that have started come before the rest. */
};

/* NULL, with the reason, if the file has none of that name. */
const struct provider_config *providers_find(const struct server_config *config, const char *name,
                                             struct error *error);

void providers_take(struct server *server, const struct provider_task *task);

/* Several times a second. */
void providers_pulse(struct server *server);

void providers_close(struct providers *providers);

#endif
