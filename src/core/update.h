/* Changing a job that is waiting. */
#ifndef ALLOT_CORE_UPDATE_H
#define ALLOT_CORE_UPDATE_H

#include "core/apply.h"

bool update_apply(struct call *call, const void *body);

#endif
