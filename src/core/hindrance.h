/* Why a new booking cannot be had, in words. */
#ifndef ALLOT_CORE_HINDRANCE_H
#define ALLOT_CORE_HINDRANCE_H

#include "core/opening.h"

/* Refuses one that could not be had at any time. */
bool hindrance_check(const struct opening_search *search, struct error *error);

/* Why it cannot start at its `not_before_ms`, in the search's arena. */
const char *hindrance_now(const struct opening_search *search);

#endif
