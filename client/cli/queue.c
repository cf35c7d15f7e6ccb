#include "base/json.h"
#include "client/cli/catalog.h"
#include "client/cli/filter.h"
#include "client/cli/grid.h"
#include "client/cli/job_options.h"
#include "client/cli/print.h"
#include "core/rate.h"

struct queue_options {
    struct filter filter;
    bool all;
};

static const struct option_row queue_options[] = {
    OPTION(queue_options, all, "all", OPTION_SWITCH, NULL, "Ended jobs too", .letter = 'a'),
    FILTER_OPTIONS(queue_options),
    {0},
};

static void add_state(struct grid *grid, const struct job_summary *job, int64_t now_ms)
{
    const char *state =
        job->held && job->state == JOB_QUEUED ? "held" : label_of(job_state_labels, job->state);
    if (job->idle)
        grid_printf(grid, "%s,idle:%s", state, show_rough_duration(job->idle_ms).text);
    else if (job->state == JOB_QUEUED && job->begin_ms > now_ms)
        grid_printf(grid, "%s,begins:%s", state, show_rough_duration(job->begin_ms - now_ms).text);
    else if (job->booking && !*job->awaited_node)
        grid_printf(grid, "%s,booking:%" PRId64, state, job->booking);
    else
        grid_printf(grid, "%s%s", state, *job->awaited_node ? ",node-lost" : "");
}

static void add_row(struct grid *grid, const struct job_summary *job, int64_t now_ms)
{
    bool waiting = job->state == JOB_QUEUED || job->state == JOB_STARTING;
    int64_t since_ms = waiting ? job->submit_ms : job->start_ms;
    int64_t until_ms = job->end_ms ? job->end_ms : now_ms;
    bool protected = job->state == JOB_RUNNING && job->protected_until_ms > now_ms;
    grid_number(grid, job->id, 1);
    add_state(grid, job, now_ms);
    grid_text(grid, job->budget);
    grid_text(grid, job->user);
    if (job->n_options && job->state == JOB_QUEUED) {
        job_options_add_cells(grid, job->options, job->n_options);
    } else {
        grid_text(grid, job->pool);
        grid_text(grid, (job->milli_cores ? show_rate(job->milli_cores, UNIT_CORES)
                                          : show_decimal(job->milli_gpus, THOUSAND))
                            .text);
    }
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
    struct jobs_query query;
    if (!filter_query(cli, &options->filter, &query))
        return false;
    query.all |= options->all;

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
            "ran. PROTECTED is how much longer it is safe from preemption. STATE adds idle:T\n"
            "when all its GPUs have sat idle for its pool's --idle-after, and node-lost while\n"
            "it waits for a lost node.",
        .examples = "allot queue --budget nlp\n"
                    "allot queue --state failed,cancelled --json",
        .traits = CLI_READS,
        CLI_OPTIONS(queue_options, queue_options),
        .run = run_queue,
    },
    {0},
};
