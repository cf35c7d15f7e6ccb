/* A job's output, as plain text or as server-sent events. */
#ifndef ALLOT_HTTP_OUTPUT_H
#define ALLOT_HTTP_OUTPUT_H

#include "http/exchange.h"

extern const struct schema output_query_schema, output_event_schema;

/* The route's `type` chooses the form. */
void serve_output(struct exchange *exchange);

#endif
