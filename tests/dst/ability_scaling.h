/* The provider that every replica's leader is given. */
#ifndef ALLOT_DST_ABILITY_SCALING_H
#define ALLOT_DST_ABILITY_SCALING_H

#include "server/procurement.h"

/* The context is the host. */
void scaling_provide(void *context, const struct provider_task *task);

#endif
