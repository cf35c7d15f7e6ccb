#include "tests/support/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void (*log_listener)(const char *line);

#define FORMAT_LINE(line, format)                                                                  \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf((line), sizeof(line), (format), arguments);                                      \
        va_end(arguments);                                                                         \
        if (log_listener)                                                                          \
            log_listener(line);                                                                    \
    } while (0)

static char line[2048];

void log_info(const char *format, ...)
{
    FORMAT_LINE(line, format);
}

void log_warning(const char *format, ...)
{
    FORMAT_LINE(line, format);
}

void log_error(const char *format, ...)
{
    FORMAT_LINE(line, format);
}

_Noreturn void log_fatal(const char *format, ...)
{
    FORMAT_LINE(line, format);
    fprintf(stderr, "fatal: %s\n", line);
    abort();
}
