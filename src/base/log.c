#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"

enum { LOG_MESSAGE_MAX = 2048 };

__attribute__((format(printf, 2, 0))) static void log_line(const char *level, const char *format,
                                                           va_list arguments)
{
    char message[LOG_MESSAGE_MAX], date[32];
    vsnprintf(message, sizeof message, format, arguments);
    int64_t now_ms = wall_ms();
    time_t seconds = (time_t)(now_ms / 1000);
    struct tm parts;
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));

    struct buffer line = {0};
    buffer_printf(&line, "%s.%03dZ %s ", date, (int)(now_ms % 1000), level);
    text_escape(&line, message);
    buffer_add_byte(&line, '\n');
    (void)write_all(STDERR_FILENO, buffer_bytes(&line));
    buffer_close(&line);
}

#define LOG_ARGUMENTS(level, format)                                                               \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        log_line((level), (format), arguments);                                                    \
        va_end(arguments);                                                                         \
    } while (0)

void log_info(const char *format, ...)
{
    LOG_ARGUMENTS("info", format);
}

void log_warning(const char *format, ...)
{
    LOG_ARGUMENTS("warning", format);
}

void log_error(const char *format, ...)
{
    LOG_ARGUMENTS("error", format);
}

_Noreturn void log_fatal(const char *format, ...)
{
    LOG_ARGUMENTS("fatal", format);
    _exit(1);
}
