/* The choices in a struct launch beyond what to run. The numbers are stored and sent, so new ones
 * go at the end. */
#ifndef ALLOT_CORE_LAUNCH_OPTIONS_H
#define ALLOT_CORE_LAUNCH_OPTIONS_H

#include "core/commands.h"

enum { UMASK_DEFAULT = 022, UMASK_MAX = 0777, ALIASES_MAX = 8 };

/* The signals that may serve as the stop notice, from "TERM". A launch holds an index into these,
 * because a signal's number depends on the processor. */
extern const char *const stop_signal_labels[];

/* On this machine. An index that it does not know gives SIGTERM. */
int stop_signal_number(int64_t stop_signal);

/* What runs around the command. */
enum launcher { LAUNCHER_NONE, LAUNCHER_RAY, LAUNCHER_ONCE };
extern const char *const launcher_labels[];

/* Which attempts empty the job's output files before they write to them. */
enum truncation { TRUNCATE_NEVER, TRUNCATE_AT_FIRST, TRUNCATE_ALWAYS };

/* Lower-case letters and hyphens, so that it is safe as a file's name. */
bool launch_is_alias(const char *name);

bool launch_options_check(const struct submit *submit, struct error *error);

#endif
