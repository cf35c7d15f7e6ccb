/* Cancelling jobs. An owner may give up their own protection; anyone else needs force and a reason.
 */
#ifndef ALLOT_CORE_CANCEL_H
#define ALLOT_CORE_CANCEL_H

#include "core/apply.h"

bool cancel_check(const void *body, struct error *error);
bool cancel_apply(struct call *call, const void *body);

#endif
