/* base/log.h for programs that run many replicas in one process. Linking log.c takes the place of
 * the daemons' log: lines go to the listener, and a fatal one also aborts, as an assertion does. */
#ifndef ALLOT_TESTS_SUPPORT_LOG_H
#define ALLOT_TESTS_SUPPORT_LOG_H

#include "base/log.h"

/* NULL drops the lines. */
extern void (*log_listener)(const char *line);

#endif
