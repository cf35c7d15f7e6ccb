/* Works out every derived member again from the stored ones, and checks the invariants. It walks
 * all that is live, so it is for tests and simulations. */
#ifndef ALLOT_CORE_AUDIT_H
#define ALLOT_CORE_AUDIT_H

#include "base/error.h"
#include "core/state.h"

/* Between entries. The error names the first thing that is wrong. */
bool state_audit(const struct state *state, struct error *error);

#endif
