/* The ledger: in pages, as one export, and whether its chain holds. */
#ifndef ALLOT_HTTP_LEDGER_ROUTES_H
#define ALLOT_HTTP_LEDGER_ROUTES_H

#include "http/exchange.h"

#define TYPE_LINES "application/x-ndjson"

extern const struct schema lines_query_schema, lines_page_schema, export_query_schema,
    inspection_query_schema, inspection_view_schema;

/* It has what every line has, and stands for any. */
extern const struct schema ledger_line_schema;

void serve_ledger(struct exchange *exchange);
void serve_export(struct exchange *exchange);
void serve_verify(struct exchange *exchange);

/* NULL is taken. */
void inspection_close(struct inspection *inspection);

#endif
