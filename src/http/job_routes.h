/* The routes for jobs and nodes that do more than pass a request on. */
#ifndef ALLOT_HTTP_JOB_ROUTES_H
#define ALLOT_HTTP_JOB_ROUTES_H

#include "http/exchange.h"

extern const struct schema submitted_schema, wait_query_schema;

void serve_jobs(struct exchange *exchange);
void serve_submit(struct exchange *exchange); /* Or its dry run. */
void serve_update(struct exchange *exchange);
void serve_wait(struct exchange *exchange);
/* The parts of a nodes_query that each of these takes. */
extern const struct schema node_listing_schema, node_naming_schema;
void serve_nodes(struct exchange *exchange);
void serve_node(struct exchange *exchange);

#endif
