/* A daemon's log: one line for each event, on standard error. Safe to call from any thread. */
#ifndef ALLOT_BASE_LOG_H
#define ALLOT_BASE_LOG_H

#include "base/common.h"

void log_info(const char *format, ...) PRINTF_LIKE(1);
void log_warning(const char *format, ...) PRINTF_LIKE(1);
void log_error(const char *format, ...) PRINTF_LIKE(1);

/* Logs an error and ends the process with status 1 at once, running no exit handlers. */
_Noreturn void log_fatal(const char *format, ...) PRINTF_LIKE(1);

#endif
