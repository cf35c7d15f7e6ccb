/* shell, attach and exec. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/attend.h"
#include "client/cli/catalog.h"
#include "client/cli/job.h"
#include "client/cli/named_shell.h"
#include "client/cli/print.h"
#include "client/cli/sitting.h"
#include "client/cli/submit.h"
#include "client/cli/terminal.h"
#include "client/draft.h"
#include "client/remote.h"

#define EXEC_PATIENCE_MS MINUTE_MS

static bool check_rank(struct cli *cli, const struct job_view *job, int64_t rank)
{
    return rank < job->nodes ||
           REFUSE(&cli->error, "job %" PRId64 " has no rank %" PRId64 ": its last is %" PRId64,
                  job->id, rank, job->nodes - 1);
}

static bool need_terminal(struct cli *cli, const char *way_out)
{
    return terminal_is_ours() ||
           FAIL(&cli->error, ERROR_USAGE, "standard input is not a terminal: %s", way_out);
}

static void pass_variable(struct words *environment, const char *name, const char *value,
                          struct arena *arena)
{
    if (value && *value)
        words_add(environment, arena_printf(arena, "%s=%s", name, value), arena);
}

static bool prepare_shell(struct cli *cli, struct submit *submit)
{
    struct draft *draft = cli->options, defaults = {.milli_gpus = {true, WHOLE_GPU}};
    const char *shell = getenv("SHELL");
    shell = shell && *shell ? shell : "/bin/sh";
    if (draft->nodes.given)
        defaults.milli_gpus.value = min_i64(draft->nodes.value, GANG_NODES_MAX + 1) * WHOLE_GPU;
    /* On one node, that alone says how much of a GPU it takes. */
    if (draft->gpu_memory_mib.given && draft->nodes.value <= 1)
        defaults.milli_gpus = (struct amount){0};
    pass_variable(&defaults.environment, "SHELL", shell, &cli->arena);
    pass_variable(&defaults.environment, "TERM", getenv("TERM"), &cli->arena);
    draft_merge(draft, defaults, &cli->arena);
    draft->fallback_min_runtime_ms = (struct amount){true, RUN_MIN_RUNTIME_MS};
    draft->no_resume = true;
    if (cli->n_before_dashes)
        return FAIL(&cli->error, ERROR_USAGE, "write -- before the command: allot shell -- %s",
                    cli->operands.items[0]);
    if (draft->array || draft->retries.given)
        return FAIL(&cli->error, ERROR_USAGE, "a shell runs once, so it takes no --%s",
                    draft->array ? "array" : "retries");
    if (!cli->operands.count) {
        words_add(&cli->operands, shell, &cli->arena);
        draft->name = draft->name ? draft->name : "shell";
    }
    if (!submit_prepare(cli, submit))
        return false;
    submit->launch.terminal = true;
    if (cli->shared.detach || cli->shared.dry_run)
        return true;
    terminal_size(&submit->launch.rows, &submit->launch.columns);
    return need_terminal(cli, "use `allot run`, or --detach");
}

/* Sets `locker` to NULL unless the shell is to be kept. */
static bool find_locker(struct cli *cli, const char *name, struct locker **locker)
{
    *locker = NULL;
    if (!name)
        return true;
    if (!named_shell_can_keep(cli->operands.items[0])) {
        print_note("only bash and zsh are kept for later, and your $SHELL is %s",
                   cli->operands.items[0]);
        return true;
    }
    *locker = ARENA_NEW(&cli->arena, struct locker, 1);
    return locker_check_name(name, &cli->error) && locker_find(*locker, cli, name);
}

static bool run_shell(struct cli *cli)
{
    const char *name = cli->operands.count ? NULL : ((struct draft *)cli->options)->name;
    struct submit submit;
    struct receipt receipt;
    struct locker *locker;
    if (!prepare_shell(cli, &submit) || !find_locker(cli, name, &locker))
        return false;
    if (cli->shared.dry_run)
        return job_explain(cli, QUERY_DRY_RUN, &submit_schema, &submit);
    int signals = cli->shared.detach ? 0 : sitting_hold_interrupts(cli);
    if (signals < 0 ||
        !(locker ? named_shell_start(locker, &submit, &receipt.id)
                 : cli_write(cli, COMMAND_SUBMIT, &submit_schema, &submit, &receipt)))
        return false;
    if (!cli->shared.detach)
        return sitting_begin(cli, receipt.id, signals, locker);
    print_line("%" PRId64, receipt.id);
    return true;
}

struct visit_options {
    struct amount rank;
    const char *directory, *pool;
    struct words environment;
    bool no_terminal, no_input;
};

#define RANK_OPTION                                                                                \
    OPTION(visit_options, rank, "rank", OPTION_COUNT, "N", "Which of its nodes (default: 0)")

static const struct option_row attach_options[] = {
    RANK_OPTION,
    OPTION(visit_options, pool, "pool", OPTION_TEXT, "NAME",
           "Where to bring back a named shell that has ended"),
    {0},
};

static const struct option_row exec_options[] = {
    RANK_OPTION,
    OPTION(visit_options, directory, "chdir", OPTION_TEXT, "DIR",
           "Where it starts (default: where the job did)"),
    OPTION(visit_options, environment, "env", OPTION_WORDS, "NAME=VALUE",
           "Set a variable, or with NAME alone pass yours; may be repeated"),
    OPTION(visit_options, no_terminal, "no-terminal", OPTION_SWITCH, NULL,
           "Use plain pipes even on a terminal", .letter = 'T'),
    OPTION(visit_options, no_input, "no-input", OPTION_SWITCH, NULL,
           "Leave standard input unread, as in a `while read` loop", .letter = 'n'),
    {0},
};

/* Fills in the view of the job, which must be the caller's to enter. */
static bool find_job(struct cli *cli, struct follow *follow)
{
    const struct job_view *job = &follow->view;
    if (!follow_look(follow) || !check_rank(cli, job, follow->rank))
        return false;
    follow->live = true;
    return !job_state_is_final(job->state) ||
           REFUSE(&cli->error,
                  "job %" PRId64 " has ended (%s): `allot logs %" PRId64 "` has its output",
                  job->id, label_of(job_state_labels, job->state), job->id);
}

/* Of another user's job the view says neither, and the leader gives the refusal. */
static bool check_attachable(struct cli *cli, const struct job_view *job)
{
    return job->terminal || !*job->directory ||
           REFUSE(&cli->error,
                  "job %" PRId64 " has no terminal: `allot exec %" PRId64
                  "` opens one inside it, and `allot logs -f %" PRId64 "` follows its output",
                  job->id, job->id, job->id);
}

/* The locker of a shell of our own that may be kept, or NULL. */
static const struct locker *locker_of(struct cli *cli, const struct follow *follow)
{
    const struct job_view *job = &follow->view;
    struct locker *locker = ARENA_NEW(&cli->arena, struct locker, 1);
    bool is_kept = !follow->rank && job->n_command &&
                   named_shell_can_keep(job->command[job->n_command - 1]) &&
                   locker_check_name(job->name, &cli->error) &&
                   locker_find(locker, cli, arena_copy_text(&cli->arena, job->name)) &&
                   strcmp(locker->user, job->user) == 0;
    return is_kept ? locker : NULL;
}

static bool attach_to(struct cli *cli, int64_t job)
{
    const struct visit_options *options = cli->options;
    struct follow follow = {.cli = cli, .job = job, .rank = options->rank.value};
    bool ok = find_job(cli, &follow) && check_attachable(cli, &follow.view) &&
              (!options->pool || strcmp(options->pool, follow.view.pool) == 0 ||
               REFUSE(&cli->error,
                      "job %" PRId64 " is in the pool %s, and --pool is for a shell that has ended",
                      job, follow.view.pool)) &&
              need_terminal(cli, "`allot logs -f` follows the output") &&
              sitting_resume(cli, &follow, locker_of(cli, &follow));
    follow_close(&follow);
    return ok;
}

static bool run_attach(struct cli *cli)
{
    const struct visit_options *options = cli->options;
    const char *name = cli->operands.items[0];
    struct locker locker;
    int64_t job;
    bool is_new;
    if (!name[strspn(name, "0123456789")])
        return cli_job_id(cli, 0, &job) && attach_to(cli, job);
    if (!locker_check_name(name, &cli->error) ||
        !need_terminal(cli, "`allot logs -f` follows a job's output") ||
        !locker_find(&locker, cli, name))
        return false;
    int signals = sitting_hold_interrupts(cli);
    if (signals < 0 || !named_shell_revive(&locker, options->pool, &job, &is_new))
        return false;
    if (is_new)
        return sitting_begin(cli, job, signals, &locker);
    sitting_release_interrupts();
    return attach_to(cli, job);
}

static bool describe_command(struct cli *cli, struct console_start *start)
{
    const struct visit_options *options = cli->options;
    bool has_command = cli->operands.count > 1;
    struct words environment = {0};
    *start = (struct console_start){
        .arguments = cli->operands.items + 1,
        .n_arguments = cli->operands.count - 1,
        .directory = options->directory,
        .terminal = !options->no_terminal && !options->no_input && terminal_is_ours() &&
                    isatty(STDOUT_FILENO) && (!has_command || isatty(STDERR_FILENO)),
        .patience_ms = EXEC_PATIENCE_MS,
    };
    if (start->terminal) {
        terminal_size(&start->rows, &start->columns);
        pass_variable(&environment, "TERM", getenv("TERM"), &cli->arena);
    }
    for (size_t i = 0; i < options->environment.count; i++) {
        const char *setting = options->environment.items[i];
        if (*setting == '=' || (!strchr(setting, '=') && !getenv(setting)))
            return FAIL(&cli->error, ERROR_USAGE,
                        "--env %s: write NAME=VALUE, or a name that is set here", setting);
        words_add(&environment,
                  strchr(setting, '=')
                      ? setting
                      : arena_printf(&cli->arena, "%s=%s", setting, getenv(setting)),
                  &cli->arena);
    }
    start->environment = environment.items;
    start->n_environment = environment.count;
    return remote_check_start(start, &cli->error);
}

static bool await_running(struct cli *cli, struct follow *follow)
{
    const struct job_view *job = &follow->view;
    while (job->state == JOB_STARTING)
        if (!follow_await_change(follow))
            return false;
    return job_is_under_way(job) ||
           REFUSE(&cli->error, "job %" PRId64 " is %s, and only a running job can be entered",
                  job->id, label_of(job_state_labels, job->state));
}

static bool run_exec(struct cli *cli)
{
    const struct visit_options *options = cli->options;
    struct console_start start;
    struct follow follow = {.cli = cli, .rank = options->rank.value};
    /* In the background, reading the terminal would stop us. */
    struct visit visit = {&follow.view, follow.rank, &start,
                          .no_input =
                              options->no_input || (isatty(STDIN_FILENO) && !terminal_is_ours())};
    bool ok = describe_command(cli, &start) && cli_job_id(cli, 0, &follow.job) &&
              find_job(cli, &follow) && await_running(cli, &follow) && attend(cli, &visit);
    if (ok && visit.end == VISIT_JOB_GONE)
        print_note("job %" PRId64 " stopped running, and the command's status is unknown",
                   follow.job);
    cli->exit_status = visit.end == VISIT_EXITED ? visit.exit_code
                       : visit.end == VISIT_LEFT ? 128 + (visit.signal ? visit.signal : SIGHUP)
                                                 : EXIT_UNFINISHED;
    follow_close(&follow);
    return ok;
}

const struct cli_command shell_commands[] = {
    {
        .name = "shell",
        CLI_OPERANDS("[-- COMMAND...]", 0, ANY_NUMBER),
        .summary = "Open a terminal on GPUs of its own",
        .details =
            "It runs your $SHELL, or the command, as a job: on 1 GPU and protected for 15m\n"
            "unless you say otherwise. It warns before its protection ends, is not resumed\n"
            "after a preemption, and exits with the shell's status. " TERMINAL_LEAVE_KEYS
            " detaches\n"
            "and leaves it running, as does a lost connection; `allot attach` returns to it.\n"
            "With --name, bash or zsh keeps its directory, exported environment and history,\n"
            "but not its processes, and `allot attach NAME` brings it back after it has ended.",
        .examples = "allot shell --budget nlp --gpus 2 --min-runtime 1h\n"
                    "allot shell --budget nlp --name work\n"
                    "allot shell --budget nlp -- ipython",
        .traits = CLI_WRITES | CLI_DRY_RUN | CLI_DETACH,
        CLI_OPTIONS(draft, draft_options),
        .run = run_shell,
    },
    {
        .name = "attach",
        CLI_OPERANDS("JOB|NAME", 1, 1),
        .summary = "Return to the terminal of an `allot shell`",
        .details = "It waits for a job that is queued, and detaches whoever was attached. A named\n"
                   "shell that has ended is started again, with what it saved.",
        .examples = "allot attach 42\n"
                    "allot attach work --pool b200",
        CLI_OPTIONS(visit_options, attach_options),
        .run = run_attach,
    },
    {
        .name = "exec",
        CLI_OPERANDS("JOB [-- COMMAND...]", 1, ANY_NUMBER),
        .summary = "Run a shell or a command inside a running job",
        .details =
            "It has the job's user, limits, GPUs and environment, and dies with the job. On a\n"
            "terminal it gets one; otherwise its three streams are pipes, byte for byte.\n"
            "Signals are passed on, and the exit status is the command's.",
        .examples = "allot exec 42\n"
                    "allot exec 42 --rank 3 -- nvidia-smi\n"
                    "allot exec 42 -- tar c checkpoints | tar x",
        CLI_OPTIONS(visit_options, exec_options),
        .run = run_exec,
    },
    {0},
};
