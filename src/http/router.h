/* Finds a request's route, learns who is asking, reads the inputs, and runs the handler. */
#ifndef ALLOT_HTTP_ROUTER_H
#define ALLOT_HTTP_ROUTER_H

#include "http/exchange.h"

/* The request has arrived whole. */
void router_take(struct exchange *exchange);

#endif
