/* One replica's metrics, in Prometheus's text format: docs/monitoring.md. */
#ifndef ALLOT_SERVER_METRICS_H
#define ALLOT_SERVER_METRICS_H

#include "server/server.h"

void metrics_write(struct server *server, struct buffer *out);

#endif
