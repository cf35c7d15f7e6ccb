/* The flags that relate jobs to each other: --array and --after. Both fail with ERROR_USAGE, and
 * put their lists in the arena. */
#ifndef ALLOT_CLIENT_BATCH_H
#define ALLOT_CLIENT_BATCH_H

#include "client/option.h"
#include "core/commands.h"

/* Indexes and ranges FIRST-LAST[:STEP], rising and separated by commas, and then perhaps %LIMIT. */
bool batch_read_array(const char *text, struct submit *submit, struct arena *arena,
                      struct error *error);

/* Each word is JOB[:ok|any|failed|started], or several separated by commas. */
bool batch_read_after(struct words words, struct submit *submit, struct arena *arena,
                      struct error *error);

#endif
