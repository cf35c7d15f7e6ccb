/* The commands that change jobs that have been submitted. */
#include <stdlib.h>

#include "client/cli/catalog.h"
#include "client/cli/filter.h"
#include "client/cli/job.h"
#include "client/cli/print.h"
#include "client/cli/submit.h"
#include "client/draft.h"
#include "client/shape_flags.h"
#include "wire/keys.h"

struct control_options {
    struct filter filter;
    bool force;
    const char *reason;
};

static const struct option_row stop_options[] = {
    FILTER_OPTIONS(control_options),
    OPTION(control_options, force, "force", OPTION_SWITCH, NULL,
           "As an administrator, break another user's protection"),
    OPTION(control_options, reason, "reason", OPTION_TEXT, "TEXT", "Why; --force needs one"),
    {0},
};

static const struct option_row hold_options[] = {FILTER_OPTIONS(control_options), {0}};

/* The live jobs that the filter chooses: the caller's own, unless it names another user. */
static bool find_matches(struct cli *cli, const struct filter *filter, struct cancel *chosen)
{
    struct jobs_query query;
    struct principal self;
    if (!filter_query(cli, filter, &query) || !cli_connect(cli) ||
        !principal_parse(cli->config.identity, &self, &cli->error))
        return false;
    query.all = false;
    query.user = filter->user ? filter->user : self.name;
    VECTOR(int64_t) ids = {0};
    struct jobs_page page;
    bool ok;
    while ((ok = cli_read(cli, QUERY_JOBS, &jobs_query_schema, &query, &jobs_page_schema, &page))) {
        for (size_t i = 0; i < page.n_jobs; i++)
            VECTOR_PUSH(&ids, page.jobs[i].id);
        if (!page.next)
            break;
        query.after = page.next;
    }
    chosen->jobs = arena_copy(&cli->arena, ids.items, ids.count * sizeof *ids.items);
    chosen->n_jobs = ids.count;
    free(ids.items);
    if (ok && !chosen->n_jobs)
        print_note("no waiting or running job of %s matches", query.user);
    return ok;
}

static bool control(struct cli *cli, enum command_type type, const char *done)
{
    const struct control_options *options = cli->options;
    struct cancel chosen = {
        .n_jobs = cli->operands.count, .force = options->force, .reason = options->reason};
    bool filtered = filter_is_given(&options->filter);
    int64_t *ids;
    if (filtered == (cli->operands.count > 0))
        return FAIL(&cli->error, ERROR_USAGE,
                    "%s needs either JOB... or flags that choose jobs, such as --name",
                    cli->command->name);
    if (!job_read_ids(cli, &ids))
        return false;
    chosen.jobs = ids;
    if (filtered && !find_matches(cli, &options->filter, &chosen))
        return false;
    if (chosen.n_jobs && !cli_write(cli, type, &cancel_schema, &chosen, NULL))
        return false;
    if (filtered && chosen.n_jobs)
        print_note("%s %zu job%s", done, chosen.n_jobs, chosen.n_jobs == 1 ? "" : "s");
    return true;
}

static bool run_cancel(struct cli *cli)
{
    return control(cli, COMMAND_CANCEL, "cancelled");
}

static bool run_hold(struct cli *cli)
{
    return control(cli, COMMAND_HOLD, "held");
}

static bool run_release(struct cli *cli)
{
    return control(cli, COMMAND_RELEASE, "released");
}

static bool run_requeue(struct cli *cli)
{
    return control(cli, COMMAND_REQUEUE, "requeued");
}

static const struct option_row update_options[] = {
    OPTION(draft, name, "name", OPTION_TEXT, "NAME", "Its name"),
    OPTION(draft, budget, "budget", OPTION_TEXT, "PATH", "The budget that pays for it"),
    OPTION(draft, pool, "pool", OPTION_TEXT, "NAME,...", "Its pool, or several"),
    OPTION(draft, milli_gpus, "gpus", OPTION_THOUSANDTHS, "N,...", "GPUs in all, or several sizes",
           .others = offsetof(struct draft, other_gpus)),
    OPTION(draft, nodes, "nodes", OPTION_COUNT, "N", "The nodes for those GPUs", .positive = true),
    OPTION(draft, milli_gpus_per_node, "gpus-per-node", OPTION_THOUSANDTHS, "N",
           "GPUs on each of those nodes"),
    OPTION(draft, milli_cpus, "cpus", OPTION_THOUSANDTHS, "N",
           "CPUs on each node; 0 is in proportion"),
    OPTION(draft, memory_mib, "mem", OPTION_MEMORY, "SIZE",
           "Memory on each node; 0 is in proportion"),
    OPTION(draft, gpu_memory_mib, "gpu-memory", OPTION_MEMORY, "SIZE",
           "Memory on each GPU; 0 is any"),
    OPTION(draft, placement, "placement", OPTION_TEXT, "HOW", "pack or spread"),
    OPTION(draft, min_runtime_ms, "min-runtime", OPTION_DURATION, "T", "Time safe from preemption"),
    OPTION(draft, grace_ms, "grace", OPTION_DURATION, "T", "Time from the stop notice to the kill"),
    OPTION(draft, time_limit_ms, "time", OPTION_DURATION, "T", "Limit of each attempt; 0 is none"),
    OPTION(draft, require, "require", OPTION_WORDS, "KEY=VALUE",
           "All the labels that its nodes must have, or none"),
    OPTION(draft, within, "within", OPTION_TEXT, "KEY", "The label that they must share, or none"),
    OPTION(draft, reservation, "reservation", OPTION_TEXT, "BOOKING",
           "The booking that it runs in, or none"),
    OPTION(draft, priority, "priority", OPTION_INTEGER, "N", "Order among your own jobs"),
    OPTION(draft, retries, "retries", OPTION_COUNT, "N", "Failures after which it is requeued"),
    OPTION(draft, begin, "begin", OPTION_TEXT, "TIME", "It does not start before then; or none"),
    OPTION(draft, start_by, "start-by", OPTION_TEXT, "TIME",
           "It expires if not started by then; or none"),
    {0},
};

static int64_t field_if(bool given, enum update_field field)
{
    return given ? field : 0;
}

static bool run_update(struct cli *cli)
{
    const struct draft *draft = cli->options;
    struct update update = {.values = draft_terms(draft)};
    update.fields =
        field_if(draft->name, UPDATE_NAME) | field_if(draft->budget, UPDATE_BUDGET) |
        field_if(draft->pool, UPDATE_POOL) | field_if(draft->require.count, UPDATE_REQUIRE) |
        field_if(draft->within, UPDATE_WITHIN) |
        field_if(draft->milli_gpus.given || draft->nodes.given || draft->milli_gpus_per_node.given,
                 UPDATE_SHAPE) |
        field_if(draft->gpu_memory_mib.given, UPDATE_GPU_MEMORY) |
        field_if(draft->placement, UPDATE_PLACEMENT) |
        field_if(draft->milli_cpus.given, UPDATE_CPUS) |
        field_if(draft->memory_mib.given, UPDATE_MEMORY) |
        field_if(draft->min_runtime_ms.given, UPDATE_MIN_RUNTIME) |
        field_if(draft->grace_ms.given, UPDATE_GRACE) |
        field_if(draft->time_limit_ms.given, UPDATE_TIME_LIMIT) |
        field_if(draft->priority.given, UPDATE_PRIORITY) |
        field_if(draft->reservation, UPDATE_RESERVATION) | field_if(draft->begin, UPDATE_BEGIN) |
        field_if(draft->start_by, UPDATE_START_BY) | field_if(draft->retries.given, UPDATE_RETRIES);
    shape_read_constraint(draft, &update.values, &cli->arena);
    if (!update.fields)
        return FAIL(&cli->error, ERROR_USAGE, "say what to change, such as --min-runtime 1h");
    if (!cli_job_id(cli, 0, &update.job) ||
        !read_placement(draft->placement, &update.values.placement, &cli->error) ||
        !draft_times(draft, &update.values, &cli->error) ||
        (update.fields & UPDATE_SHAPE &&
         !draft_shape(draft, &update.values, &cli->arena, &cli->error)))
        return false;
    submit_echo_times(&update.values);
    return cli_write(cli, COMMAND_UPDATE, &update_schema, &update, NULL);
}

#define CHOOSING "Flags choose among your own jobs, or those of --user. All are changed, or none."

const struct cli_command control_commands[] = {
    {
        .name = "cancel",
        CLI_OPERANDS("[JOB...]", 0, ANY_NUMBER),
        .summary = "Cancel jobs",
        .details = "It returns once that is stored. A running job still gets its notice and its "
                   "grace.\n"
                   "One that a manager cancels stops when its protection ends.\n" CHOOSING,
        .examples = "allot cancel 42 43\n"
                    "allot cancel --name sweep --state queued\n"
                    "allot cancel 42 --force --reason 'the rack is overheating'",
        .traits = CLI_WRITES,
        CLI_OPTIONS(control_options, stop_options),
        .run = run_cancel,
    },
    {
        .name = "hold",
        CLI_OPERANDS("[JOB...]", 0, ANY_NUMBER),
        .summary = "Keep jobs out of the queue",
        .details = "A running job runs on, and is held if it is requeued.\n" CHOOSING,
        .examples = "allot hold --array 100",
        .traits = CLI_WRITES,
        CLI_OPTIONS(control_options, hold_options),
        .run = run_hold,
    },
    {
        .name = "release",
        CLI_OPERANDS("[JOB...]", 0, ANY_NUMBER),
        .summary = "Let held jobs back into the queue",
        .details = CHOOSING,
        .examples = "allot release 42",
        .traits = CLI_WRITES,
        CLI_OPTIONS(control_options, hold_options),
        .run = run_release,
    },
    {
        .name = "requeue",
        CLI_OPERANDS("[JOB...]", 0, ANY_NUMBER),
        .summary = "Stop running jobs, and queue them again",
        .details = "Each gets its notice and its grace, and spends no retry.\n" CHOOSING,
        .examples = "allot requeue 42",
        .traits = CLI_WRITES,
        CLI_OPTIONS(control_options, stop_options),
        .run = run_requeue,
    },
    {
        .name = "update",
        CLI_OPERANDS("JOB", 1, 1),
        .summary = "Change a job that is waiting",
        .details = "It keeps its id. It loses its promise, unless only its name, time limit, "
                   "retries or\n--start-by change.",
        .examples = "allot update 42 --min-runtime 1h --gpus 4",
        .traits = CLI_WRITES,
        CLI_OPTIONS(draft, update_options),
        .run = run_update,
    },
    {0},
};
