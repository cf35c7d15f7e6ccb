/* A function that can fail returns false (or NULL) and fills in a struct error: a code for the
 * program and a sentence for the person. */
#ifndef ALLOT_BASE_ERROR_H
#define ALLOT_BASE_ERROR_H

#include "base/common.h"

/* These numbers travel on the wire. */
enum error_code {
    ERROR_NONE = 0,
    ERROR_REFUSED = 1,     /* Understood, and not allowed by the rules or the current state. */
    ERROR_USAGE = 2,       /* A command line that makes no sense. */
    ERROR_UNAVAILABLE = 3, /* No quorum, or no connection: a write's outcome is unknown. */
    ERROR_NOT_FOUND = 4,
    ERROR_DENIED = 5,     /* The identity is not valid, or lacks the role. */
    ERROR_BUSY = 6,       /* Overloaded, and nothing was done: retry after a pause. */
    ERROR_MALFORMED = 7,  /* Bytes or a file that cannot be read. */
    ERROR_SYSTEM = 8,     /* The operating system or a library failed. */
    ERROR_SIGNED_OUT = 9, /* The token that an HTTP request came with has ended. */
    ERROR_OUTDATED = 10,  /* Its request id has been refused since, and nothing was done. */
};

enum { ERROR_MESSAGE_MAX = 1024 };

struct error {
    enum error_code code;
    char message[ERROR_MESSAGE_MAX]; /* Starts in lower case and has no final full stop. */
};

void error_set(struct error *error, enum error_code code, const char *format, ...) PRINTF_LIKE(3);

/* Puts what was being done, and ": ", before the message. */
void error_wrap(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* For `return FAIL(error, ERROR_REFUSED, "...")`. */
#define FAIL(error, code, ...) (error_set((error), (code), __VA_ARGS__), false)
#define REFUSE(error, ...) FAIL((error), ERROR_REFUSED, __VA_ARGS__)

#endif
