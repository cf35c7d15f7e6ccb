/* The OpenAPI 3.1 document, written from the routes and the tables that the replies come from. */
#ifndef ALLOT_HTTP_OPENAPI_H
#define ALLOT_HTTP_OPENAPI_H

#include "http/exchange.h"

void serve_openapi(struct exchange *exchange);

#endif
