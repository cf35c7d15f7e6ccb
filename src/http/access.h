/* Who is asking: a bearer token, or a session's cookie. */
#ifndef ALLOT_HTTP_ACCESS_H
#define ALLOT_HTTP_ACCESS_H

#include "http/exchange.h"

/* Fills in the exchange's `bearer` and `site` from this token, which may be NULL or bad, and goes
 * on. A replica that cannot tell fails the exchange instead. */
void access_identify(struct exchange *exchange, const char *token, exchange_step *then);

/* The same for the request's own token. Only its proper kind counts as good. */
void access_identify_asker(struct exchange *exchange, exchange_step *then);

/* Goes on only if that is good, and otherwise refuses the request. */
void access_admit(struct exchange *exchange, exchange_step *then);

static inline bool access_is_good(const struct exchange *exchange)
{
    return exchange->bearer.standing == TOKEN_IS_GOOD;
}

/* Refuses a write from another origin, or with a read-only token. */
bool access_check_write(struct exchange *exchange);

/* Sets the session's cookie, or with "" removes it. */
void access_set_cookie(struct exchange *exchange, const char *token, int64_t for_ms);

/* For a request that lasts: refuses it, and returns false, if the errand found its token ended. */
bool access_check_still(struct exchange *exchange, const struct errand *errand);

#endif
