#include <pthread.h>

#include "base/json.h"
#include "base/system.h"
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
    else if (*job->awaited_node)
        grid_printf(grid, "%s,node-lost", state);
    else
        grid_text(grid, state);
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
        if (job->milli_cores)
            grid_text(grid, show_rate(job->milli_cores, UNIT_CORES).text);
        else
            grid_number(grid, job->milli_gpus, THOUSAND);
    }
    grid_text(grid, since_ms ? show_rough_duration(until_ms - since_ms).text : "");
    grid_text(grid, protected ? show_rough_duration(job->protected_until_ms - now_ms).text : "");
    grid_text(grid, job->name);
}

struct printer {
    bool is_json;
    struct jobs_page page;
    struct grid grid;
    struct buffer json;
    size_t printed;
    struct error error; /* Its code is 0 until a write fails. */
};

static void print_page_json(struct printer *printer)
{
    const struct jobs_page *page = &printer->page;
    struct buffer *out = &printer->json;
    out->size = 0;
    for (size_t i = 0; i < page->n_jobs; i++) {
        buffer_add_byte(out, printer->printed++ ? ',' : '[');
        json_write_object(out, &job_summary_schema, &page->jobs[i]);
    }
    if (!page->next)
        buffer_add_text(out, printer->printed ? "]\n" : "[]\n");
    print_bytes(buffer_bytes(out));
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

static void *print_page(void *context)
{
    struct printer *printer = context;
    if (printer->is_json)
        print_page_json(printer);
    else
        print_page_rows(&printer->page, &printer->grid);
    print_flush(&printer->error);
    return NULL;
}

/* Each page is printed while the next one comes. */
static bool print_pages(struct cli *cli, struct jobs_query query, struct printer *printer)
{
    struct jobs_page page;
    struct request request = {QUERY_JOBS, &jobs_query_schema, &query, &jobs_page_schema,
                              .reply = &page};
    struct arena arenas[2] = {0};
    bool ok = cli_call(cli, request, arenas), more = true;
    for (size_t turn = 1; ok && more && !printer->error.code; turn ^= 1) {
        pthread_t thread;
        printer->page = page;
        query.after = page.next;
        more = page.next != 0;
        bool beside = more && pthread_create(&thread, NULL, print_page, printer) == 0;
        if (!beside)
            print_page(printer);
        arena_reset(&arenas[turn]);
        ok = !more || cli_call(cli, request, &arenas[turn]);
        if (beside)
            pthread_join(thread, NULL);
    }
    if (printer->error.code)
        cli->error = printer->error;
    arena_close(&arenas[0]);
    arena_close(&arenas[1]);
    return ok && !printer->error.code;
}

static bool run_queue(struct cli *cli)
{
    const struct queue_options *options = cli->options;
    struct jobs_query query;
    if (!filter_query(cli, &options->filter, &query))
        return false;
    query.all |= options->all;

    struct printer printer = {.is_json = cli->shared.json};
    heap_keep_spare();
    grid_init(&printer.grid, ">ID,STATE,BUDGET,USER,POOL,>GPUS,>TIME,>PROTECTED,NAME");
    bool ok = print_pages(cli, query, &printer);
    grid_close(&printer.grid);
    buffer_close(&printer.json);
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
