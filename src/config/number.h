/* Numbers as people and spreadsheets write them in files. */
#ifndef ALLOT_CONFIG_NUMBER_H
#define ALLOT_CONFIG_NUMBER_H

#include "base/error.h"

/* Reads a number of 0 or more in units of 1/scale, a power of ten: 12.5, 12,5, 1 234,5, 1,234,567,
 * 1.25E+1. It refuses 1,000, which may be one or a thousand, and 1.000 too if `point_may_group`.
 * With `is_percent` it may end in '%', which changes nothing else. A scale of 1 takes only whole
 * numbers; any other rounds to its nearest step. */
bool number_parse(const char *text, int64_t scale, bool point_may_group, int64_t *value,
                  bool *is_percent, struct error *error);

/* The length of the space, such as a no-break one, that starts the text, or 0. */
size_t space_size(const char *text);

#endif
