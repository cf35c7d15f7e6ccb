/* Keeps allocated jobs off interruptible nodes. */
#ifndef ALLOT_POLICY_SPOT_H
#define ALLOT_POLICY_SPOT_H

#include "policy/filters.h"

extern const struct filter spot_filter;

#endif
