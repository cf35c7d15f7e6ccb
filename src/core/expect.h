/* For the audits. A file that uses it defines AUDIT_ERROR as its `struct error *`. */
#ifndef ALLOT_CORE_EXPECT_H
#define ALLOT_CORE_EXPECT_H

#include "base/error.h"

/* Returns false from the function, naming the record and what does not hold of it. */
#define EXPECT(condition, what, id)                                                                \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return FAIL(AUDIT_ERROR, ERROR_SYSTEM, "%s %" PRId64 ": expected %s", (what),          \
                        (int64_t)(id), #condition);                                                \
    } while (0)

#endif
