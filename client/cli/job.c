#include "client/cli/job.h"

#include <stdio.h>
#include <string.h>

#include "base/calendar.h"
#include "base/json.h"
#include "client/cli/catalog.h"
#include "client/cli/follow.h"
#include "client/cli/grid.h"
#include "client/cli/job_options.h"
#include "client/cli/print.h"
#include "client/draft.h"
#include "core/labels.h"
#include "core/sharing.h"

bool job_read_ids(struct cli *cli, int64_t **ids)
{
    *ids = ARENA_NEW(&cli->arena, int64_t, cli->operands.count);
    for (size_t i = 0; i < cli->operands.count; i++)
        if (!cli_job_id(cli, i, &(*ids)[i]))
            return false;
    return true;
}

static void print_field(const char *label, const char *value)
{
    if (value && *value)
        print_line("%-13s%s", label, value);
}

static void print_time(const char *label, int64_t at_ms, int64_t now_ms)
{
    if (at_ms)
        print_field(label, show_moment(at_ms, now_ms).text);
}

static void print_command(const struct job_view *job)
{
    struct buffer line = {0};
    for (size_t i = 0; i < job->n_command; i++) {
        buffer_add_text(&line, i ? " " : "");
        add_shell_word(&line, job->command[i]);
    }
    print_field("Command", buffer_text(&line));
    buffer_close(&line);
}

static void print_attempts(const struct job_view *job)
{
    struct grid grid;
    struct buffer nodes = {0};
    grid_init(&grid, job->n_options ? ">ATTEMPT,STARTED,>RAN,OUTCOME,>EXIT,POOL,>GPUS,NODES,REASON"
                                    : ">ATTEMPT,STARTED,>RAN,OUTCOME,>EXIT,NODES,REASON");
    for (const struct attempt_view *one = job->attempts; one < job->attempts + job->n_attempts;
         one++) {
        int64_t until_ms = one->end_ms ? one->end_ms : job->now_ms;
        nodes.size = 0;
        for (size_t i = 0; i < one->n_nodes; i++)
            buffer_printf(&nodes, "%s%s", i ? "," : "", one->nodes[i]);
        grid_number(&grid, one->attempt, 1);
        grid_text(&grid, one->start_ms ? show_moment(one->start_ms, job->now_ms).text : "");
        grid_text(&grid, one->start_ms ? show_rough_duration(until_ms - one->start_ms).text : "");
        grid_text(&grid, one->outcome ? label_of(outcome_labels, one->outcome) : "");
        grid_number(&grid, one->exit_code, 1);
        if (job->n_options) {
            grid_text(&grid, one->pool);
            grid_number(&grid, one->milli_gpus, THOUSAND);
        }
        grid_text(&grid, buffer_text(&nodes));
        grid_text(&grid, one->reason);
    }
    buffer_close(&nodes);
    putchar('\n');
    grid_finish(&grid);
}

static const char *show_gpu_memory(const struct job_view *job, struct arena *arena)
{
    if (job->gpu_allowance_mib && is_fraction(job->milli_gpus))
        return arena_printf(arena, "%s of a shared GPU", show_memory(job->gpu_allowance_mib).text);
    return job->gpu_memory_mib
               ? arena_printf(arena, "at least %s", show_memory(job->gpu_memory_mib).text)
               : "";
}

static void print_job(const struct job_view *job, struct arena *arena)
{
    print_field("Job", arena_printf(arena, "%" PRId64 " (%s)", job->id, job->name));
    print_field("State", label_of(job_state_labels, job->state));
    print_field("Reason", job->reason);
    if (job->idle)
        print_field("Idle", arena_printf(arena, "its GPUs have sat idle for %s",
                                         show_rough_duration(job->idle_ms).text));
    print_field("Exit code", job->exit_code < 0 ? "" : show_decimal(job->exit_code, 1).text);
    print_field("User", job->user);
    print_field("Budget", job->budget);
    print_field("Options", job_options_text(job->options, job->n_options, job->option, arena));
    if (!job->n_options || job->option) {
        print_field("Pool", job->pool);
        print_field("GPUs", show_decimal(job->milli_gpus, THOUSAND).text);
        print_field("GPU memory", show_gpu_memory(job, arena));
        print_field("Placement", job->placement == PLACEMENT_SPREAD ? "spread" : "");
        print_field("Nodes", job->nodes > 1 ? show_decimal(job->nodes, 1).text : "");
    }
    print_field("Booking", job->booking ? show_decimal(job->booking, 1).text : "");
    print_field("CPUs", job->milli_cpus ? show_decimal(job->milli_cpus, THOUSAND).text : "");
    print_field("Memory", job->memory_mib ? show_memory(job->memory_mib).text : "");
    print_field("Requires", labels_text(LABELS_OF(job, require), arena));
    print_field("Within", job->within);
    print_field("Priority", job->priority ? show_decimal(job->priority, 1).text : "");
    print_field("Min runtime",
                job->min_runtime_ms ? show_duration(job->min_runtime_ms).text : "0 (unallocated)");
    print_field("Time limit", job->time_limit_ms ? show_duration(job->time_limit_ms).text : "");
    print_field("Grace", show_duration(job->grace_ms).text);
    if (job->warning_ms)
        print_field("Signal", arena_printf(arena, "%s, %s before its time limit", job->signal,
                                           show_duration(job->warning_ms).text));
    else if (strcmp(job->signal, "TERM") != 0)
        print_field("Signal", job->signal);
    print_field("Resumes", job->no_resume ? "no" : "");
    print_field("On lost", strcmp(job->on_lost, "wait") == 0 ? "wait" : "");
    if (job->retries)
        print_field("Retries", arena_printf(arena, "%" PRId64 " of %" PRId64 " used",
                                            min_i64(job->failures, job->retries), job->retries));
    if (job->array)
        print_field("Array", arena_printf(arena, "%" PRId64 ", index %" PRId64, job->array,
                                          job->array_index));
    print_field("Held", job->held ? "yes" : "");
    print_time("Submitted", job->submit_ms, job->now_ms);
    print_field("Begins", job->begin_ms ? show_time(job->begin_ms).text : "");
    print_field("Deadline", job->start_by_ms ? show_time(job->start_by_ms).text : "");
    print_time("Starts by", job->promised_start_ms, job->now_ms);
    print_time("Protected to", job->protected_until_ms, job->now_ms);
    print_time("Ended", job->end_ms, job->now_ms);
    print_command(job);
    print_field("Launcher", job->launcher);
    print_field("Directory", job->directory);
    print_field("Output", job->output);
    print_field("Error", job->error);
    print_field("Terminal", job->terminal ? "yes" : "");
    if (job->n_attempts)
        print_attempts(job);
}

static bool run_status(struct cli *cli)
{
    struct job_query query = {0};
    struct job_view job;
    if (!cli_job_id(cli, 0, &query.job) ||
        !cli_read(cli, QUERY_JOB, &job_query_schema, &query, &job_view_schema, &job))
        return false;
    if (cli->shared.json)
        print_json(&job_view_schema, &job);
    else
        print_job(&job, &cli->arena);
    return true;
}

bool job_explain(struct cli *cli, int64_t kind, const struct schema *schema, const void *query)
{
    struct why_view why;
    if (!cli_read(cli, kind, schema, query, &why_view_schema, &why))
        return false;
    if (cli->shared.json)
        print_json(&why_view_schema, &why);
    else
        print_line("%s", why.answer);
    return true;
}

static bool run_why(struct cli *cli)
{
    struct job_query query = {0};
    return cli_job_id(cli, 0, &query.job) && job_explain(cli, QUERY_WHY, &job_query_schema, &query);
}

static bool run_wait(struct cli *cli)
{
    int64_t *ids;
    bool ok = job_read_ids(cli, &ids);
    /* A mistyped id should not come to light only after hours of waiting for the jobs before it. */
    struct follow newest = {.cli = cli, .live = true};
    for (size_t i = 1; ok && i < cli->operands.count; i++)
        newest.job = max_i64(newest.job, ids[i]);
    ok = ok && (!newest.job || follow_look(&newest));
    follow_close(&newest);
    struct buffer json = {0};
    for (size_t i = 0; ok && i < cli->operands.count; i++) {
        struct follow follow = {.cli = cli, .job = ids[i], .live = true};
        ok = follow_to_end(&follow);
        if (ok && !cli->exit_status)
            cli->exit_status = job_exit_status(&follow.view);
        if (ok && cli->shared.json) {
            buffer_add_byte(&json, i ? ',' : '[');
            json_write_object(&json, &job_view_schema, &follow.view);
        }
        follow_close(&follow);
    }
    if (ok && cli->shared.json) {
        buffer_add_text(&json, "]\n");
        print_bytes(buffer_bytes(&json));
    }
    buffer_close(&json);
    return ok;
}

struct logs_options {
    bool follow;
    struct amount rank, attempt, tail;
};

static const struct option_row logs_options[] = {
    OPTION(logs_options, follow, "follow", OPTION_SWITCH, NULL, "Go on until the job has ended",
           .letter = 'f'),
    OPTION(logs_options, rank, "rank", OPTION_COUNT, "N", "Which of its nodes (default: 0)"),
    OPTION(logs_options, attempt, "attempt", OPTION_COUNT, "N",
           "Only this attempt (default: each in turn)", .positive = true),
    OPTION(logs_options, tail, "tail", OPTION_COUNT, "N", "Begin with its last N lines",
           .letter = 'n'),
    {0},
};

static bool explain_logs(struct cli *cli, const struct follow *follow)
{
    const struct logs_options *options = cli->options;
    const struct job_view *job = &follow->view;
    int64_t last = job->n_attempts ? job->attempts[job->n_attempts - 1].attempt : 0;
    if (follow->only_attempt > last)
        return REFUSE(&cli->error,
                      "job %" PRId64 " has no attempt %" PRId64 ": it has had %" PRId64, job->id,
                      follow->only_attempt, last);
    if (!last)
        print_note("job %" PRId64 " has not run: it is %s", job->id,
                   label_of(job_state_labels, job->state));
    else if (job->nodes > 1 && !options->rank.given)
        print_note("that was rank 0 of %" PRId64 "; --rank chooses another", job->nodes);
    cli->exit_status = follow->incomplete;
    return true;
}

static bool run_logs(struct cli *cli)
{
    const struct logs_options *options = cli->options;
    struct follow follow = {.cli = cli,
                            .rank = options->rank.value,
                            .only_attempt = options->attempt.value,
                            .live = options->follow};
    bool ok = cli_job_id(cli, 0, &follow.job) &&
              (!options->tail.given || follow_seek_tail(&follow, options->tail.value)) &&
              follow_output(&follow) && explain_logs(cli, &follow);
    follow_close(&follow);
    return ok;
}

const struct cli_command job_commands[] = {
    {
        .name = "status",
        CLI_OPERANDS("JOB", 1, 1),
        .summary = "Show a job and its attempts",
        .examples = "allot status 42\n"
                    "allot status 42 --json",
        .traits = CLI_READS,
        .run = run_status,
    },
    {
        .name = "why",
        CLI_OPERANDS("JOB", 1, 1),
        .summary = "Say why a job is waiting, or why it was stopped",
        .examples = "allot why 42",
        .traits = CLI_READS,
        .run = run_why,
    },
    {
        .name = "logs",
        CLI_OPERANDS("JOB", 1, 1),
        .summary = "Print a job's output",
        .details =
            "Both of its streams go to standard output, in the order that its node read them.",
        .examples = "allot logs -f --tail 20 42\n"
                    "allot logs 42 --attempt 1 --rank 3",
        .traits = CLI_JSON,
        CLI_OPTIONS(logs_options, logs_options),
        .run = run_logs,
    },
    {
        .name = "wait",
        CLI_OPERANDS("JOB...", 1, ANY_NUMBER),
        .summary = "Wait for jobs to end, and exit with their status",
        .details =
            "The status is the first that is not 0: a job's own, 128 + N after signal N, or\n"
            "125 if it was cancelled or never ran. Without --timeout it rides out any outage.",
        .examples = "allot wait 42 43 && echo both succeeded",
        .traits = CLI_JSON,
        .run = run_wait,
    },
    {0},
};
