/* What needs no token: health and metrics. Each is answered by the replica's own loop. */
#ifndef ALLOT_HTTP_HEALTH_H
#define ALLOT_HTTP_HEALTH_H

#include "http/exchange.h"

#define TYPE_METRICS "text/plain; version=0.0.4; charset=utf-8"

void serve_health(struct exchange *exchange);
void serve_readiness(struct exchange *exchange);
void serve_metrics(struct exchange *exchange);

#endif
