#include <string.h>

#include "base/json.h"
#include "client/cli/catalog.h"
#include "client/cli/grid.h"
#include "client/cli/print.h"

struct queue_options {
    bool all;
    const char *budget, *user, *pool;
    struct words states;
};

static const struct option_row queue_options[] = {
    OPTION(queue_options, all, "all", OPTION_SWITCH, NULL, "Ended jobs too", .letter = 'a'),
    OPTION(queue_options, budget, "budget", OPTION_TEXT, "PATH", "Only this budget and below"),
    OPTION(queue_options, user, "user", OPTION_TEXT, "NAME", "Only this user's jobs"),
    OPTION(queue_options, pool, "pool", OPTION_TEXT, "NAME", "Only this pool's jobs"),
    OPTION(queue_options, states, "state", OPTION_WORDS, "STATE,...", "Only jobs in these states"),
    {0},
};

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

static void add_row(struct grid *grid, const struct job_summary *job, int64_t now_ms)
{
    bool waiting = job->state == JOB_QUEUED || job->state == JOB_STARTING;
    int64_t since_ms = waiting ? job->submit_ms : job->start_ms;
    int64_t until_ms = job->end_ms ? job->end_ms : now_ms;
    bool protected = job->state == JOB_RUNNING && job->protected_until_ms > now_ms;
    grid_number(grid, job->id, 1);
    grid_text(grid, label_of(job_state_labels, job->state));
    grid_text(grid, job->budget);
    grid_text(grid, job->user);
    grid_text(grid, job->pool);
    grid_number(grid, job->milli_gpus, THOUSAND);
    grid_text(grid, since_ms ? show_rough_duration(until_ms - since_ms).text : "");
    grid_text(grid, protected ? show_rough_duration(job->protected_until_ms - now_ms).text : "");
    grid_text(grid, job->name);
}

static void print_page_json(const struct jobs_page *page, size_t *printed)
{
    struct buffer out = {0};
    for (size_t i = 0; i < page->n_jobs; i++) {
        buffer_add_byte(&out, (*printed)++ ? ',' : '[');
        json_write_object(&out, &job_summary_schema, &page->jobs[i]);
    }
    if (!page->next)
        buffer_add_text(&out, *printed ? "]\n" : "[]\n");
    print_bytes(buffer_bytes(&out));
    buffer_close(&out);
}

static void print_page_rows(const struct jobs_page *page, struct grid *grid)
{
    for (size_t i = 0; i < page->n_jobs; i++)
        add_row(grid, &page->jobs[i], page->now_ms);
    if (!page->next)
        grid_finish(grid);
    else if (page->n_jobs)
        grid_flush(grid);
}

static bool run_queue(struct cli *cli)
{
    const struct queue_options *options = cli->options;
    struct jobs_query query = {.all = options->all,
                               .budget = options->budget,
                               .user = options->user,
                               .pool = options->pool};
    for (size_t i = 0; i < options->states.count; i++)
        if (!add_states(cli, options->states.items[i], &query))
            return false;

    struct jobs_page page;
    struct request request = {QUERY_JOBS, &jobs_query_schema, &query, &jobs_page_schema,
                              .reply = &page};
    struct arena arena = {0};
    struct grid grid;
    size_t printed = 0;
    bool ok;
    grid_init(&grid, ">ID,STATE,BUDGET,USER,POOL,>GPUS,>TIME,>PROTECTED,NAME");
    while ((ok = cli_call(cli, request, &arena))) {
        if (cli->shared.json)
            print_page_json(&page, &printed);
        else
            print_page_rows(&page, &grid);
        if (!(ok = print_flush(&cli->error)) || !page.next)
            break;
        query.after = page.next;
        arena_reset(&arena);
    }
    grid_close(&grid);
    arena_close(&arena);
    return ok;
}

const struct cli_command queue_commands[] = {
    {
        .name = "queue",
        .summary = "List the jobs that are waiting or running",
        .details =
            "TIME is how long ago a waiting job was submitted, or how long its last attempt\n"
            "ran. PROTECTED is how much longer it is safe from preemption.",
        .examples = "allot queue --budget nlp\n"
                    "allot queue --state failed,cancelled --json",
        .traits = CLI_READS,
        CLI_OPTIONS(queue_options, queue_options),
        .run = run_queue,
    },
    {0},
};
