/* The flags that choose jobs, for `queue` and for the commands that act on many at once. */
#ifndef ALLOT_CLI_FILTER_H
#define ALLOT_CLI_FILTER_H

#include "client/cli/cli.h"

struct filter {
    const char *budget, *user, *pool, *name;
    struct amount array;
    struct words states;
};

/* For a struct of options with a member `filter`. */
#define FILTER_OPTIONS(owner)                                                                      \
    OPTION(owner, filter.budget, "budget", OPTION_TEXT, "PATH", "Only this budget and below"),     \
        OPTION(owner, filter.user, "user", OPTION_TEXT, "NAME", "Only this user's jobs"),          \
        OPTION(owner, filter.pool, "pool", OPTION_TEXT, "NAME", "Only this pool's jobs"),          \
        OPTION(owner, filter.name, "name", OPTION_TEXT, "NAME", "Only jobs with this name"),       \
        OPTION(owner, filter.array, "array", OPTION_COUNT, "JOB",                                  \
               "Only the array that starts at this job", .positive = true),                        \
        OPTION(owner, filter.states, "state", OPTION_WORDS, "STATE,...",                           \
               "Only jobs in these states")

bool filter_is_given(const struct filter *filter);
bool filter_query(struct cli *cli, const struct filter *filter, struct jobs_query *query);

#endif
