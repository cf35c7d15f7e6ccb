/* The frames of a caller that is connected here: what this replica answers itself, and what it
 * passes on. */
#ifndef ALLOT_SERVER_LOCAL_H
#define ALLOT_SERVER_LOCAL_H

#include "wire/channel.h"

/* Their context is the struct caller. */
extern const struct channel_hooks local_hooks;

#endif
