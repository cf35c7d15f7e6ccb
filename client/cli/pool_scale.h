/* `allot pool scale`, and what `pool list` says of it. */
#ifndef ALLOT_CLI_POOL_SCALE_H
#define ALLOT_CLI_POOL_SCALE_H

#include "client/cli/cli.h"

/* Prints a table of the pools that scale, if any does. */
void pool_scale_show(const struct pools_view *view);

#endif
