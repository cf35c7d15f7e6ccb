/* A job's script, and the options in its #ALLOT lines. */
#ifndef ALLOT_CLI_SCRIPT_H
#define ALLOT_CLI_SCRIPT_H

#include "client/draft.h"

/* Puts the script in the draft, less a byte-order mark and the carriage returns of a CRLF file, and
 * then the options that the draft does not already have. Directives count only before the script's
 * first command; they are split as a shell would split them, with nothing expanded. */
bool script_read(const char *path, struct draft *draft, struct arena *arena, struct error *error);

#endif
