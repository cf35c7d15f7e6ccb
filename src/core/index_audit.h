/* The part of core/audit.h that checks the indexes that are kept for the policy alone. */
#ifndef ALLOT_CORE_INDEX_AUDIT_H
#define ALLOT_CORE_INDEX_AUDIT_H

#include "base/error.h"
#include "core/state.h"

bool indexes_audit(const struct state *state, struct error *error);

#endif
