/* Checks of single values that several commands share. `what` names the value, as in "a pool's
 * name". */
#ifndef ALLOT_CORE_CHECK_H
#define ALLOT_CORE_CHECK_H

#include "base/error.h"
#include "base/text.h"

/* Letters, digits and . _ - @, starting with a letter, digit or _. */
bool check_name(const char *what, const char *name, struct error *error);

bool check_size(const char *what, const char *text, size_t bytes_max, struct error *error);
bool check_range(const char *what, int64_t value, int64_t low, int64_t high, struct error *error);
bool check_duration(const char *what, int64_t ms, int64_t low, int64_t high, struct error *error);

/* Fails with ERROR_NOT_FOUND, giving the nearest name or else the command that lists them. */
void refuse_unknown(const char *what, const struct nearest *nearest, const char *listing,
                    struct error *error);

#endif
