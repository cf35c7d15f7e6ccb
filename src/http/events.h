/* The stream of what changes, as server-sent events. */
#ifndef ALLOT_HTTP_EVENTS_H
#define ALLOT_HTTP_EVENTS_H

#include "http/exchange.h"

extern const struct schema events_query_schema, event_schema, status_event_schema;

void serve_events(struct exchange *exchange);

/* There may be something new for the streams. */
void events_wake(struct http *http);

#endif
