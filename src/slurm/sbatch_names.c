/* What a script names and the cluster must look up: its account, and the jobs that it waits for. */
#include <string.h>
#include <strings.h>

#include "slurm/sbatch.h"

static const char *last_name(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* An account that holds both users and accounts becomes a budget with a leaf for each user. */
static const char *leaf_for_user(struct sbatch *sbatch, const struct budgets_view *view,
                                 const struct budget_view *budget)
{
    const char *user = sbatch->config->identity + strcspn(sbatch->config->identity, ":");
    user += *user == ':';
    static const char *const suffixes[] = {".user",
                                           ""}; /* The first if an account has that name. */
    for (size_t s = 0; !budget->leaf && s < COUNT_OF(suffixes); s++) {
        const char *own = arena_printf(sbatch->arena, "%s/%.*s%s", budget->budget,
                                       (int)strcspn(user, ":"), user, suffixes[s]);
        for (size_t i = 0; i < view->n_budgets; i++)
            if (strcmp(view->budgets[i].budget, own) == 0)
                return own;
    }
    return budget->budget;
}

/* By its path, or else by its last name. `rival` is a second that has that. */
static const struct budget_view *find_account(const struct budgets_view *view, const char *account,
                                              int (*compare)(const char *, const char *),
                                              const struct budget_view **rival)
{
    const struct budget_view *found = NULL;
    for (const struct budget_view *one = view->budgets; one < view->budgets + view->n_budgets;
         one++) {
        if (compare(one->budget, account) == 0) {
            *rival = NULL;
            return one;
        }
        if (compare(last_name(one->budget), account) == 0)
            *(found ? rival : &found) = one;
    }
    return found;
}

bool sbatch_translate_account(struct sbatch *sbatch)
{
    const char *account = slurm_value(&sbatch->options, SLURM_ACCOUNT);
    struct budgets_view view;
    if (!account || sbatch->given->budget)
        return true;
    if (!sbatch->read(sbatch->context, QUERY_BUDGETS, &budgets_query_schema,
                      &(struct budgets_query){0}, &budgets_view_schema, &view))
        return false;
    const struct budget_view *rival = NULL, *found = find_account(&view, account, strcmp, &rival);
    /* Slurm keeps accounts in lower case, and scripts write them in any. */
    if (!found)
        found = find_account(&view, account, strcasecmp, &rival);
    if (rival) {
        error_set(sbatch->error, ERROR_REFUSED,
                  "\"%s\" could be the budget \"%s\" or \"%s\": give its whole path", account,
                  found->budget, rival->budget);
        return slurm_blame(&sbatch->options, SLURM_ACCOUNT, sbatch->error);
    }
    sbatch_export(sbatch, "SLURM_JOB_ACCOUNT", account);
    /* The cluster refuses one that it does not have, and names the nearest. */
    return sbatch_set(sbatch, "budget", found ? leaf_for_user(sbatch, &view, found) : account,
                      SLURM_ACCOUNT);
}

static void wait_for(struct sbatch *sbatch, int64_t job, const char *how)
{
    words_add(&sbatch->directives.after, arena_printf(sbatch->arena, "%" PRId64 ":%s", job, how),
              sbatch->arena);
}

/* The id of an array stands for all of its jobs, and ARRAY_INDEX for one. */
static bool add_dependency(struct sbatch *sbatch, char *named, const char *how)
{
    if (strchr(named, '+'))
        return FAIL(sbatch->error, ERROR_USAGE,
                    "a delay, as in \"%.64s\", is not supported: use --begin", named);
    const char *first = strsep(&named, "_");
    struct jobs_query query = {.all = true};
    struct job_view job;
    int64_t index = -1;
    if (!parse_integer(first, 1, INT64_MAX, &query.array, sbatch->error) ||
        (named && strcmp(named, "*") != 0 &&
         !parse_integer(named, 0, INT32_MAX, &index, sbatch->error)) ||
        !sbatch->read(sbatch->context, QUERY_JOB, &job_query_schema,
                      &(struct job_query){.job = query.array}, &job_view_schema, &job))
        return false;
    if (job.array != job.id && !named) {
        wait_for(sbatch, job.id, how);
        return true;
    }
    size_t before = sbatch->directives.after.count;
    do {
        struct jobs_page page;
        if (!sbatch->read(sbatch->context, QUERY_JOBS, &jobs_query_schema, &query,
                          &jobs_page_schema, &page))
            return false;
        for (size_t i = 0; i < page.n_jobs; i++)
            if (index < 0 || page.jobs[i].array_index == index)
                wait_for(sbatch, page.jobs[i].id, how);
        query.after = page.next;
    } while (query.after);
    size_t added = sbatch->directives.after.count - before;
    if (added > 1 && strcmp(how, "failed") == 0)
        return FAIL(sbatch->error, ERROR_USAGE,
                    "afternotok on a whole array is not supported: name one of its jobs, or use "
                    "afterany");
    return added || REFUSE(sbatch->error, "there is no job %s_%s", first, named ? named : "*");
}

static bool add_term(struct sbatch *sbatch, char *term)
{
    static const char *const kinds[][2] = {
        {"after", "started"}, {"afterok", "ok"}, {"afterany", "any"}, {"afternotok", "failed"}};
    if (strcmp(term, "singleton") == 0) {
        sbatch->directives.singleton = true;
        return true;
    }
    if (*term >= '0' && *term <= '9')
        return sbatch->given->after.count || add_dependency(sbatch, term, "any");
    const char *kind = strsep(&term, ":");
    for (size_t i = 0; term && i < COUNT_OF(kinds); i++) {
        if (strcmp(kind, kinds[i][0]) != 0)
            continue;
        for (char *job; !sbatch->given->after.count && (job = strsep(&term, ":"));)
            if (!add_dependency(sbatch, job, kinds[i][1]))
                return false;
        return true;
    }
    return FAIL(sbatch->error, ERROR_USAGE,
                "\"%.64s\" is not supported: use after:JOB, afterok:JOB, afterany:JOB, "
                "afternotok:JOB or singleton",
                kind);
}

bool sbatch_translate_dependency(struct sbatch *sbatch)
{
    const char *text = slurm_value(&sbatch->options, SLURM_DEPENDENCY);
    char *rest = text && *text ? arena_copy_text(sbatch->arena, text) : NULL;
    bool ok =
        !rest || !strchr(rest, '?') ||
        FAIL(sbatch->error, ERROR_USAGE, "\"?\" is not supported: a job waits for all of them");
    for (char *term; ok && (term = strsep(&rest, ","));)
        ok = add_term(sbatch, term);
    return ok || slurm_blame(&sbatch->options, SLURM_DEPENDENCY, sbatch->error);
}
