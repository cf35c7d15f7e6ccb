/* Signing in and out, and who is signed in. */
#ifndef ALLOT_HTTP_SESSION_ROUTES_H
#define ALLOT_HTTP_SESSION_ROUTES_H

#include "http/exchange.h"

extern const struct schema session_view_schema, standby_view_schema;

void serve_sign_in(struct exchange *exchange);
void serve_session(struct exchange *exchange);
void serve_standby(struct exchange *exchange);
void serve_sign_out(struct exchange *exchange);

#endif
