#include "client/cli/filter.h"

#include <string.h>

static bool add_states(struct cli *cli, const char *list, struct jobs_query *query)
{
    char *rest = arena_copy_text(&cli->arena, list);
    for (const char *word; (word = strsep(&rest, ","));) {
        int64_t state = label_find(job_state_labels, word);
        if (state < 0) {
            const char *all = job_state_labels[0];
            for (size_t i = 1; job_state_labels[i]; i++)
                all = arena_printf(&cli->arena, "%s, %s", all, job_state_labels[i]);
            return FAIL(&cli->error, ERROR_USAGE, "--state: \"%s\" is not one of %s", word, all);
        }
        query->states |= INT64_C(1) << state;
        query->all |= job_state_is_final(state);
    }
    return true;
}

bool filter_is_given(const struct filter *filter)
{
    return filter->budget || filter->user || filter->pool || filter->name || filter->array.given ||
           filter->states.count;
}

bool filter_query(struct cli *cli, const struct filter *filter, struct jobs_query *query)
{
    /* An unset shell variable must not turn into "every job". */
    const char *const texts[] = {filter->budget, filter->user, filter->pool, filter->name};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (texts[i] && !*texts[i])
            return FAIL(&cli->error, ERROR_USAGE,
                        "--budget, --user, --pool and --name cannot be empty");
    *query = (struct jobs_query){.budget = filter->budget,
                                 .user = filter->user,
                                 .pool = filter->pool,
                                 .name = filter->name,
                                 .array = filter->array.value};
    for (size_t i = 0; i < filter->states.count; i++)
        if (!add_states(cli, filter->states.items[i], query))
            return false;
    return true;
}
