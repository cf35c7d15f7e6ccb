#include "client/cli/named_shell.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "client/cli/kept/scripts.h"
#include "client/cli/print.h"
#include "client/cli/terminal.h"

bool named_shell_can_keep(const char *program)
{
    return strcmp(basename(program), "bash") == 0 || strcmp(basename(program), "zsh") == 0;
}

static bool look_at(struct cli *cli, int64_t job, struct job_view *view)
{
    return cli_read(cli, QUERY_JOB, &job_query_schema, &(struct job_query){.job = job},
                    &job_view_schema, view);
}

/* The newest of the user's shells with that name that has not ended, or 0. */
static bool find_job(const struct locker *locker, int64_t *job)
{
    struct jobs_query query = {.user = locker->user, .name = locker->name};
    struct jobs_page page;
    struct job_view view;
    *job = 0;
    do {
        if (!cli_read(locker->cli, QUERY_JOBS, &jobs_query_schema, &query, &jobs_page_schema,
                      &page))
            return false;
        for (size_t i = 0; i < page.n_jobs; i++) {
            if (page.jobs[i].array)
                continue;
            if (!look_at(locker->cli, page.jobs[i].id, &view))
                return false;
            *job = view.terminal && !job_state_is_final(view.state) ? view.id : *job;
        }
        query.after = page.next;
    } while (page.next);
    return true;
}

static struct bytes make_script(struct arena *arena)
{
    static const struct {
        const char *name, *text;
    } files[] = {{"keeper", kept_keeper_bash},
                 {"bash", kept_rc_bash},
                 {"zshenv", kept_env_zsh},
                 {"zshrc", kept_rc_zsh}};
    const char *script = "#!/bin/sh\n";
    for (size_t i = 0; i < COUNT_OF(files); i++)
        script = arena_printf(arena, "%sprint_%s() { command -p cat <<'END'%sEND\n}\n", script,
                              files[i].name, files[i].text);
    return bytes_of_text(arena_printf(arena, "%s%s%s", script, kept_locate_sh, kept_start_sh));
}

static void set_variable(struct submit *submit, const char *name, const char *value,
                         struct arena *arena)
{
    struct buffer all = {0};
    struct bytes old = submit->environment;
    const char *setting = arena_printf(arena, "%s=%s", name, value),
               *entries = arena_copy(arena, old.data, old.size);
    for (const char *entry = entries; entry < entries + old.size; entry += strlen(entry) + 1)
        if (strncmp(entry, setting, strlen(name) + 1) != 0)
            buffer_add(&all, entry, strlen(entry) + 1);
    buffer_add(&all, setting, strlen(setting) + 1);
    submit->environment = (struct bytes){arena_copy(arena, all.data, all.size), all.size};
    buffer_close(&all);
}

/* `directory` is where the shell starts if it has saved none. */
static bool submit_kept(const struct locker *locker, struct submit submit, const char *directory,
                        int64_t *job)
{
    struct arena *arena = &locker->cli->arena;
    int64_t prompt = locker_stamp(locker, PARCEL_PROMPT),
            files = locker_stamp(locker, PARCEL_FILES);
    /* Its stamps start here, above those of any earlier job, wherever that left them. */
    int64_t epoch = max_i64(wall_ms() * THOUSAND, max_i64(prompt, files) + 1);
    struct receipt receipt;
    submit.script = make_script(arena);
    set_variable(&submit, "ALLOT_SHELL_KEY", locker->key, arena);
    set_variable(&submit, "ALLOT_SHELL_EPOCH", show_decimal(epoch, 1).text, arena);
    set_variable(&submit, "ALLOT_SHELL_CARRIED",
                 arena_printf(arena, "%" PRId64 " %" PRId64, prompt, files), arena);
    set_variable(&submit, "ALLOT_SHELL_DIRECTORY", directory, arena);
    if (!cli_write(locker->cli, COMMAND_SUBMIT, &submit_schema, &submit, &receipt))
        return false;
    *job = receipt.id;
    return true;
}

static bool start(const struct locker *locker, const struct submit *submit, int64_t *job)
{
    struct cli *cli = locker->cli;
    struct job_view view;
    if (!find_job(locker, job))
        return false;
    /* A retry under a request id may find the job that it made. */
    if (*job && !cli->shared.request_id)
        return REFUSE(&cli->error,
                      "your shell %s is job %" PRId64 ": `allot attach %s` returns to it",
                      locker->name, *job, locker->name);
    if (!submit_kept(locker, *submit, submit->launch.directory, job))
        return false;
    if (!look_at(cli, *job, &view) ||
        !locker_write_recipe(locker, &(struct recipe){*submit, view.pool}))
        print_note("`allot attach` cannot start this shell again: %s", cli->error.message);
    return true;
}

bool named_shell_start(const struct locker *locker, const struct submit *submit, int64_t *job)
{
    int lock = locker_lock(locker);
    if (lock < 0)
        return false;
    bool ok = start(locker, submit, job);
    close(lock);
    return ok;
}

static bool would_start_in(struct cli *cli, struct submit submit, const char *pool)
{
    struct why_view why;
    submit.pool = pool;
    return cli_read(cli, QUERY_DRY_RUN, &submit_schema, &submit, &why_view_schema, &why) &&
           strcmp(why.cause, "fits") == 0;
}

/* A shell that named no pool stays in its first while that has room, or else takes any that has. */
static const char *choose_pool(struct cli *cli, const struct recipe *recipe)
{
    struct pools_view view;
    if (*recipe->submit.pool)
        return recipe->submit.pool;
    if (would_start_in(cli, recipe->submit, recipe->pool) ||
        !cli_read(cli, QUERY_POOLS, NULL, NULL, &pools_view_schema, &view))
        return recipe->pool;
    for (size_t i = 0; i < view.n_pools; i++)
        if (would_start_in(cli, recipe->submit, view.pools[i].name))
            return view.pools[i].name;
    return recipe->pool;
}

static const char *anchored(const char *directory, const char *file, struct arena *arena)
{
    return !*file || *file == '/' ? file : arena_printf(arena, "%s/%s", directory, file);
}

/* What held its first start back does not hold a later one. */
static void forget_conditions(struct submit *submit)
{
    submit->held = false;
    submit->n_after = 0;
    submit->begin = submit->start_by = (struct moment){0};
}

static bool submit_again(const struct locker *locker, struct recipe *recipe, const char *pool,
                         int64_t *job)
{
    struct arena *arena = &locker->cli->arena;
    struct submit *submit = &recipe->submit;
    struct launch *launch = &submit->launch;
    const char *directory = launch->directory, *kind = getenv("TERM");
    forget_conditions(submit);
    submit->pool = pool ? pool : choose_pool(locker->cli, recipe);
    /* A job fails if its directory is missing, and the shell would rather start elsewhere. */
    if (strcmp(submit->pool, recipe->pool) != 0 || access(directory, X_OK) != 0) {
        launch->output = anchored(directory, launch->output, arena);
        launch->error = anchored(directory, launch->error, arena);
        launch->directory = "/";
    }
    terminal_size(&launch->rows, &launch->columns);
    if (kind)
        set_variable(submit, "TERM", kind, arena);
    return submit_kept(locker, *submit, directory, job);
}

bool named_shell_revive(const struct locker *locker, const char *pool, int64_t *job, bool *is_new)
{
    struct cli *cli = locker->cli;
    struct recipe recipe;
    int lock = access(locker->path, F_OK) == 0 ? locker_lock(locker) : -1;
    bool ok = find_job(locker, job);
    *is_new = ok && !*job;
    if (*is_new && locker_read_recipe(locker, &recipe))
        ok = submit_again(locker, &recipe, pool, job);
    else if (*is_new)
        ok = cli->error.code == ERROR_NOT_FOUND &&
             FAIL(&cli->error, ERROR_NOT_FOUND,
                  "you have no shell named %s running, and none was started from this machine: "
                  "`allot shell --name %s` starts it, with any state that its node has",
                  locker->name, locker->name);
    if (lock >= 0)
        close(lock);
    return ok;
}
