#include "client/cli/submit.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/calendar.h"
#include "base/system.h"
#include "client/cli/catalog.h"
#include "client/cli/follow.h"
#include "client/cli/job.h"
#include "client/cli/print.h"
#include "client/cli/script.h"
#include "client/cli/translation.h"
#include "slurm/sbatch.h"

static void echo_time(const char *flag, struct moment moment)
{
    int64_t at_ms =
        moment.in_ms ? (wall_ms() + moment.in_ms) / SECOND_MS * SECOND_MS : moment.at_ms;
    if (at_ms)
        print_note("%s is %s (%s)", flag, show_time(at_ms).text, zone_name().text);
}

void submit_echo_times(const struct submit *submit)
{
    echo_time("--begin", submit->begin);
    echo_time("--start-by", submit->start_by);
}

static bool read_for_sbatch(void *cli, int64_t kind, const struct schema *schema, const void *query,
                            const struct schema *reply_schema, void *reply)
{
    return cli_read(cli, kind, schema, query, reply_schema, reply);
}

bool submit_prepare(struct cli *cli, struct submit *submit)
{
    struct draft *draft = cli->options;
    const char **operands = cli->operands.items;
    if (cli->n_before_dashes && !script_read(operands[0], draft, &cli->arena, &cli->error))
        return false;
    for (size_t i = cli->n_before_dashes ? 1 : 0; i < cli->operands.count; i++)
        words_add(&draft->arguments, operands[i], &cli->arena);
    struct sbatch sbatch = {&cli->arena, &cli->error, &cli->config, read_for_sbatch,
                            .context = cli};
    bool ok = sbatch_read(&sbatch, draft) && cli_connect(cli) && sbatch_translate(&sbatch, draft);
    for (size_t i = 0; i < sbatch.options.warnings.count; i++)
        print_note("%s", sbatch.options.warnings.items[i]);
    if (!ok || !draft_finish(draft, &cli->config, submit, &cli->arena, &cli->error))
        return false;
    sbatch_finish(&sbatch, draft, submit);
    submit_echo_times(submit);
    return true;
}

bool submit_withdraw(struct cli *cli, int64_t job)
{
    cli->shared.request_id = NULL; /* That one was the submission's. */
    struct cancel cancel = {.jobs = &job, .n_jobs = 1};
    if (cli_write(cli, COMMAND_CANCEL, &cancel_schema, &cancel, NULL))
        return true;
    error_wrap(&cli->error, "allot cancel %" PRId64, job);
    return false;
}

static bool explain(struct cli *cli, const struct submit *submit)
{
    return submit->launch.n_aliases ? translation_explain(cli, submit)
                                    : job_explain(cli, QUERY_DRY_RUN, &submit_schema, submit);
}

static bool run_submit(struct cli *cli)
{
    struct submit submit;
    struct receipt receipt;
    if (!submit_prepare(cli, &submit))
        return false;
    if (cli->shared.dry_run)
        return explain(cli, &submit);
    if (!cli_write(cli, COMMAND_SUBMIT, &submit_schema, &submit, &receipt))
        return false;
    int64_t count = max_i64((int64_t)submit.n_array, 1);
    if (cli->shared.json)
        print_line("{\"id\":%" PRId64 ",\"jobs\":%" PRId64 "}", receipt.id, count);
    for (int64_t i = 0; i < count && !cli->shared.json; i++)
        print_line("%" PRId64, receipt.id + i);
    if (print_flush(&cli->error))
        return true;
    error_wrap(&cli->error, "job %" PRId64 " was submitted", receipt.id);
    return false;
}

static int interrupts = -1; /* Readable after Ctrl-C or SIGTERM. */

static void on_interrupt(int number)
{
    (void)number;
    int saved = errno;
    uint64_t one = 1;
    if (write(interrupts, &one, sizeof one) < 0)
        errno = saved;
}

/* The handler runs once, so a second Ctrl-C ends the command in the usual way. */
static bool catch_interrupts(struct error *error)
{
    interrupts = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (interrupts < 0)
        return FAIL(error, ERROR_SYSTEM, "cannot watch for Ctrl-C: %s", strerror(errno));
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    return true;
}

static bool follow_job(struct cli *cli, struct follow *follow)
{
    client_interrupt_on(cli->client, interrupts);
    if (follow_output(follow) && follow_to_end(follow))
        return true;
    eventfd_t count;
    if (eventfd_read(interrupts, &count) != 0)
        return false;

    client_interrupt_on(cli->client, -1);
    print_note("cancelling job %" PRId64 "; Ctrl-C again stops waiting for it", follow->job);
    return submit_withdraw(cli, follow->job) && follow_output(follow) && follow_to_end(follow);
}

static bool run_run(struct cli *cli)
{
    struct draft *draft = cli->options;
    struct submit submit;
    struct receipt receipt;
    draft->fallback_min_runtime_ms = (struct amount){true, RUN_MIN_RUNTIME_MS};
    if (!submit_prepare(cli, &submit))
        return false;
    if (cli->shared.dry_run)
        return explain(cli, &submit);

    if (submit.n_array)
        return FAIL(&cli->error, ERROR_USAGE,
                    "`run` follows one job: use `submit --array`, and then `wait`");

    /* An interrupt during the submission is held until there is a job to cancel. */
    if (!catch_interrupts(&cli->error) ||
        !cli_write(cli, COMMAND_SUBMIT, &submit_schema, &submit, &receipt))
        return false;
    if (isatty(STDERR_FILENO))
        print_note("submitted job %" PRId64 "; Ctrl-C cancels it", receipt.id);
    struct follow follow = {.cli = cli, .job = receipt.id, .live = true, .split = true};
    bool ok = follow_job(cli, &follow);
    if (ok)
        cli->exit_status = job_exit_status(&follow.view);
    else
        error_wrap(&cli->error, "following job %" PRId64, receipt.id);
    follow_close(&follow);
    return ok;
}

#define WHAT_TO_RUN CLI_OPERANDS("(-- COMMAND... | SCRIPT [-- ARGUMENT...])", 1, ANY_NUMBER)

const struct cli_command submit_commands[] = {
    {
        .name = "submit",
        WHAT_TO_RUN,
        .summary = "Queue a job and print its id",
        .details =
            "One process starts on each node, in your directory and environment. A script is\n"
            "stored as it is now, and may give these flags in #ALLOT lines before its first\n"
            "command; a flag on the command line wins. One with #SBATCH lines runs as it would\n"
            "under Slurm, and --dry-run shows what they mean here.",
        .examples = "allot submit --budget nlp --gpus 8 --min-runtime 2h -- python train.py\n"
                    "allot submit --budget nlp --nodes 4 --gpus-per-node 8 --time 1d train.sh\n"
                    "allot submit --dry-run train.sh -- --learning-rate 3e-4",
        .traits = CLI_WRITES | CLI_DRY_RUN | CLI_JSON,
        CLI_OPTIONS(draft, draft_options),
        .run = run_submit,
    },
    {
        .name = "run",
        WHAT_TO_RUN,
        .summary = "Submit a job, show its output, and exit with its status",
        .details = "It follows rank 0 through failovers and requeues. The minimum runtime is 15m\n"
                   "unless given. Ctrl-C or SIGTERM cancels the job.",
        .examples = "allot run --budget nlp --gpus 1 -- nvidia-smi",
        .traits = CLI_WRITES | CLI_DRY_RUN,
        CLI_OPTIONS(draft, draft_options),
        .run = run_run,
    },
    {0},
};
