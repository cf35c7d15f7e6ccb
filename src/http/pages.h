/* The dashboard's files. */
#ifndef ALLOT_HTTP_PAGES_H
#define ALLOT_HTTP_PAGES_H

#include "http/exchange.h"

/* False if the request is not for one. */
bool pages_take(struct exchange *exchange);

/* Answers 401, with the page that says how to sign in. */
void pages_show_signed_out(struct exchange *exchange);

#endif
