/* `allot shell --name N`: the jobs that such a shell runs as, one after another. */
#ifndef ALLOT_CLI_NAMED_SHELL_H
#define ALLOT_CLI_NAMED_SHELL_H

#include "client/cli/locker.h"

/* Whether the program is a shell whose state can be kept. */
bool named_shell_can_keep(const char *program);

/* Submits it, and keeps the request for later. Refuses a name that is in use. */
bool named_shell_start(const struct locker *locker, const struct submit *submit, int64_t *job);

/* Finds its job, or else submits another and sets `is_new`. `pool` may be NULL. */
bool named_shell_revive(const struct locker *locker, const char *pool, int64_t *job, bool *is_new);

#endif
