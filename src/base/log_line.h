/* How a line of the log is spelled and written. */
#ifndef ALLOT_BASE_LOG_LINE_H
#define ALLOT_BASE_LOG_LINE_H

#include "base/buffer.h"

enum log_level { LEVEL_INFO, LEVEL_WARNING, LEVEL_ERROR, LEVEL_FATAL };

enum log_format { LOG_TEXT, LOG_JSON };
extern const char *const log_format_labels[];

/* Call before any thread starts. `format` is a label, or "" for text; `source` names the replica or
 * node in JSON lines, and is copied. */
void log_configure(const char *format, const char *source);

void log_write(enum log_level level, const char *message);

/* Says why any program is about to abort, even with no memory left. */
void log_crash(const char *message);

#endif
