#include "client/draft.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/calendar.h"
#include "base/pattern.h"
#include "base/system.h"
#include "base/text.h"
#include "client/batch.h"
#include "client/launch_flags.h"
#include "client/shape_flags.h"

const struct option_row draft_options[] = {
    OPTION(draft, budget, "budget", OPTION_TEXT, "PATH", "The budget that pays for it"),
    OPTION(draft, milli_gpus, "gpus", OPTION_THOUSANDTHS, "N,...",
           "GPUs in all; 0.5 shares one, 0 is none, 8,4 is whichever starts first",
           .others = offsetof(struct draft, other_gpus)),
    OPTION(draft, gpu_memory_mib, "gpu-memory", OPTION_MEMORY, "SIZE",
           "Memory on each GPU; without --gpus, that much of a shared one", .positive = true),
    OPTION(draft, nodes, "nodes", OPTION_COUNT, "N", "Spread it evenly over this many nodes",
           .positive = true),
    OPTION(draft, milli_gpus_per_node, "gpus-per-node", OPTION_THOUSANDTHS, "N",
           "GPUs on each of those nodes"),
    OPTION(draft, min_runtime_ms, "min-runtime", OPTION_DURATION, "T",
           "Time safe from preemption, up to 8h; 0 is free and unprotected"),
    OPTION(draft, time_limit_ms, "time", OPTION_DURATION, "T",
           "Limit of each attempt; also the default minimum runtime"),
    OPTION(draft, name, "name", OPTION_TEXT, "NAME", "Its name (default: the program's)"),
    OPTION(draft, pool, "pool", OPTION_TEXT, "NAME,...",
           "Its pool, or whichever starts it first (default: the first that fits)"),
    OPTION(draft, reservation, "reservation", OPTION_TEXT, "BOOKING",
           "Run in this booking, by its id or name: see `allot reserve`"),
    OPTION(draft, milli_cpus, "cpus", OPTION_THOUSANDTHS, "N",
           "CPUs on each node (default: in proportion to its GPUs, or 1)", .positive = true),
    OPTION(draft, memory_mib, "mem", OPTION_MEMORY, "SIZE",
           "Memory on each node, such as 20G (default: likewise)", .positive = true),
    OPTION(draft, all_memory, "all-mem", OPTION_SWITCH, NULL, "All of each node's memory"),
    OPTION(draft, exclusive, "exclusive", OPTION_SWITCH, NULL,
           "All of each node's GPUs and CPUs, which it is charged for"),
    OPTION(draft, require, "require", OPTION_WORDS, "KEY=VALUE",
           "Only nodes with this label, or one of KEY=A|B; may be repeated"),
    OPTION(draft, within, "within", OPTION_TEXT, "KEY",
           "Only nodes that share one value of this label, such as rack"),
    OPTION(draft, placement, "placement", OPTION_TEXT, "HOW",
           "pack onto the fullest nodes, or spread (default: the pool's)"),
    OPTION(draft, priority, "priority", OPTION_INTEGER, "N",
           "Order among your own jobs in the budget, highest first"),
    OPTION(draft, grace_ms, "grace", OPTION_DURATION, "T",
           "Time from the stop notice to the kill (default: the pool's)"),
    OPTION(draft, signal, "signal", OPTION_TEXT, "NAME[@T]",
           "The stop notice (default: TERM), and how long before --time"),
    OPTION(draft, launcher, "launcher", OPTION_TEXT, "HOW",
           "Run the command on its first node only: once, or ray to start Ray on all first"),
    OPTION(draft, no_resume, "no-resume", OPTION_SWITCH, NULL, "Do not requeue it when preempted"),
    OPTION(draft, on_lost, "on-lost", OPTION_TEXT, "HOW",
           "If its node is lost: requeue (the default), or wait, to never run twice"),
    OPTION(draft, retries, "retries", OPTION_COUNT, "N",
           "Requeue it after this many failures; preemptions are not counted"),
    OPTION(draft, after, "after", OPTION_WORDS, "JOB[:HOW],...",
           "Wait for that job's end (ok, the default; failed; any), or until it has started"),
    OPTION(draft, singleton, "singleton", OPTION_SWITCH, NULL,
           "Wait until your earlier jobs of the same name have ended"),
    OPTION(draft, array, "array", OPTION_TEXT, "INDEXES",
           "One job for each index, such as 0-999%50 or 1,5,10-20:2"),
    OPTION(draft, held, "hold", OPTION_SWITCH, NULL,
           "Keep it out of the queue until `allot release`"),
    OPTION(draft, begin, "begin", OPTION_TEXT, "TIME",
           "Do not start before then: 2027-03-01T09:00, or +2h"),
    OPTION(draft, start_by, "start-by", OPTION_TEXT, "TIME",
           "Expire if it has not started by then"),
    OPTION(draft, directory, "chdir", OPTION_TEXT, "DIR", "Where it starts (default: here)"),
    OPTION(draft, output, "output", OPTION_TEXT, "FILE",
           "Also append its output to this file on its nodes, such as %x-%j.log"),
    OPTION(draft, error, "error", OPTION_TEXT, "FILE", "A file of its own for standard error"),
    OPTION(draft, environment, "env", OPTION_WORDS, "NAME=VALUE",
           "Set a variable, or with NAME alone pass yours; may be repeated"),
    OPTION(draft, clean_environment, "clean-env", OPTION_SWITCH, NULL,
           "Pass only the variables that --env names"),
    {0},
};

void draft_merge(struct draft *draft, struct draft directives, struct arena *arena)
{
    /* These two say the same thing, so either one overrides the other. */
    if (draft->milli_gpus.given || draft->milli_gpus_per_node.given)
        directives.milli_gpus = directives.milli_gpus_per_node = (struct amount){0};
    shape_override(draft, &directives, arena);
    options_merge(draft_options, draft, &directives, arena);
}

struct submit draft_terms(const struct draft *draft)
{
    return (struct submit){
        .name = draft->name,
        .budget = draft->budget,
        .pool = draft->pool,
        .milli_cpus = draft->milli_cpus.value,
        .memory_mib = draft->memory_mib.value,
        .min_runtime_ms = draft->min_runtime_ms.value,
        .has_grace = draft->grace_ms.given,
        .grace_ms = draft->grace_ms.value,
        .time_limit_ms = draft->time_limit_ms.value,
        .priority = draft->priority.value,
        .no_resume = draft->no_resume,
        .retries = draft->retries.value,
        .held = draft->held,
        .reservation = draft->reservation,
        .gpu_memory_mib = draft->gpu_memory_mib.value,
    };
}

bool read_placement(const char *text, int64_t *placement, struct error *error)
{
    *placement = text ? label_find(placement_labels, text) : PLACEMENT_USUAL;
    return !text || *placement > PLACEMENT_USUAL ||
           FAIL(error, ERROR_USAGE, "--placement takes pack or spread, not \"%.64s\"", text);
}

static bool find_size(const struct draft *draft, struct amount total, struct submit *submit,
                      struct error *error)
{
    struct amount each = draft->milli_gpus_per_node;
    submit->milli_gpus = total.value;
    submit->nodes = draft->nodes.value;
    if (submit->gpu_memory_mib && (each.given ? !each.value : total.given && !total.value))
        return FAIL(error, ERROR_USAGE, "a job with no GPUs takes no --gpu-memory");
    if (each.value % WHOLE_GPU && max_i64(submit->nodes, total.value / each.value) > 1)
        return REFUSE(error, "a job of several nodes takes whole GPUs on each, not %s",
                      show_decimal(each.value, THOUSAND).text);
    if (!each.given)
        return total.given || submit->gpu_memory_mib ||
               FAIL(error, ERROR_USAGE,
                    "say how many GPUs the job needs: --gpus N, or --nodes N "
                    "--gpus-per-node G");
    if (!submit->nodes)
        submit->nodes = total.given && each.value ? max_i64(total.value / each.value, 1) : 1;
    if (__builtin_mul_overflow(submit->nodes, each.value, &submit->milli_gpus))
        return REFUSE(error, "no cluster has that many GPUs");
    return !total.given || total.value == submit->milli_gpus ||
           FAIL(error, ERROR_USAGE, "--gpus %s is not %" PRId64 " times --gpus-per-node %s",
                show_decimal(total.value, THOUSAND).text, submit->nodes,
                show_decimal(each.value, THOUSAND).text);
}

static bool read_moment(const char *flag, const char *text, struct moment *moment,
                        struct error *error)
{
    int64_t now_ms = wall_ms(), at_ms;
    if (!text || strcmp(text, "none") == 0)
        return true;
    if (!parse_time(text, now_ms, &at_ms, error)) {
        error_wrap(error, "%s", flag);
        return false;
    }
    *moment = *text == '+' || at_ms == now_ms ? (struct moment){.in_ms = max_i64(at_ms - now_ms, 1)}
                                              : (struct moment){.at_ms = max_i64(at_ms, 1)};
    return true;
}

bool draft_times(const struct draft *draft, struct submit *submit, struct error *error)
{
    return read_moment("--begin", draft->begin, &submit->begin, error) &&
           read_moment("--start-by", draft->start_by, &submit->start_by, error);
}

bool draft_shape(const struct draft *draft, struct submit *submit, struct arena *arena,
                 struct error *error)
{
    struct job_size *others;
    if (!shape_read_sizes(draft, &others, &submit->n_other_sizes, arena, error))
        return false;
    for (size_t i = 0; i < submit->n_other_sizes; i++) {
        if (!find_size(draft, (struct amount){true, others[i].milli_gpus}, submit, error))
            return false;
        others[i].nodes = submit->nodes;
    }
    submit->other_sizes = others;
    return find_size(draft, draft->milli_gpus, submit, error);
}

static bool find_min_runtime(const struct draft *draft, const struct client_config *config,
                             int64_t *ms, struct error *error)
{
    if (draft->min_runtime_ms.given)
        *ms = draft->min_runtime_ms.value;
    else if (draft->time_limit_ms.value)
        *ms = min_i64(draft->time_limit_ms.value, MIN_RUNTIME_MAX_MS);
    else if (*config->min_runtime)
        return parse_duration(config->min_runtime, ms, error);
    else if (draft->fallback_min_runtime_ms.given)
        *ms = draft->fallback_min_runtime_ms.value;
    else
        return FAIL(error, ERROR_USAGE,
                    "say how long the job must run before it may be preempted: --min-runtime T, "
                    "from 0 (free and unprotected) to 8h");
    return true;
}

/* As the shell names it, links and all. Checking that name is dear, and needless if it is plain. */
static char *name_current_directory(void)
{
    char plain[PATH_MAX];
    const char *named = getenv("PWD");
    return named && getcwd(plain, sizeof plain) && strcmp(plain, named) == 0
               ? strdup(plain)
               : get_current_dir_name();
}

static bool find_directory(const char *wanted, const char **directory, struct arena *arena,
                           struct error *error)
{
    if (wanted && *wanted == '/') {
        *directory = wanted;
        return true;
    }
    char *here = name_current_directory();
    if (!here)
        return FAIL(error, ERROR_SYSTEM,
                    "cannot find the current directory (%s): give --chdir an absolute path",
                    strerror(errno));
    *directory = wanted ? arena_printf(arena, "%s/%s", here, wanted) : arena_copy_text(arena, here);
    free(here);
    return true;
}

/* Whether one of the settings from `first` on names this variable. */
static bool is_overridden(const char *variable, struct words settings, size_t first)
{
    size_t size = strcspn(variable, "=");
    for (size_t i = first; i < settings.count; i++)
        if (strcspn(settings.items[i], "=") == size && !strncmp(settings.items[i], variable, size))
            return true;
    return false;
}

static bool add_settings(struct buffer *out, struct words settings, struct error *error)
{
    for (size_t i = 0; i < settings.count; i++) {
        const char *setting = settings.items[i];
        const char *inherited = strchr(setting, '=') ? "" : getenv(setting);
        if (*setting == '=')
            return FAIL(error, ERROR_USAGE, "--env %s has no name: write NAME=VALUE", setting);
        if (!inherited)
            return FAIL(error, ERROR_USAGE, "--env %s: that is not set here; write NAME=VALUE",
                        setting);
        if (is_overridden(setting, settings, i + 1))
            continue;
        buffer_printf(out, "%s%s%s", setting, strchr(setting, '=') ? "" : "=", inherited);
        buffer_add_byte(out, 0);
    }
    return true;
}

static bool finish_environment(const struct draft *draft, struct bytes *environment,
                               struct arena *arena, struct error *error)
{
    struct buffer all = {0};
    for (char **entry = environ; !draft->clean_environment && entry && *entry; entry++)
        if (**entry != '=' && strchr(*entry, '=') && !is_overridden(*entry, draft->environment, 0))
            buffer_add(&all, *entry, strlen(*entry) + 1);
    bool ok = add_settings(&all, draft->environment, error);
    *environment = (struct bytes){arena_copy(arena, all.data, all.size), all.size};
    buffer_close(&all);
    return ok;
}

static const char *default_name(const struct draft *draft)
{
    const char *name =
        basename(draft->script_path ? draft->script_path : draft->arguments.items[0]);
    return *name && strlen(name) <= JOB_NAME_BYTES_MAX && text_is_printable(name) ? name : "job";
}

static bool check_size(const struct submit *submit, struct error *error)
{
    size_t size = submit->environment.size + submit->script.size + strlen(submit->launch.directory);
    for (size_t i = 0; i < submit->launch.n_arguments; i++)
        size += strlen(submit->launch.arguments[i]) + 1;
    return size <= LAUNCH_BYTES_MAX ||
           REFUSE(
               error,
               "the job's command, script and environment take %zu bytes; the limit is 1 MiB (%d)",
               size, LAUNCH_BYTES_MAX);
}

bool draft_finish(const struct draft *draft, const struct client_config *config,
                  struct submit *submit, struct arena *arena, struct error *error)
{
    if (!draft->script_path && !draft->arguments.count)
        return FAIL(error, ERROR_USAGE, "the job has nothing to run");
    *submit = draft_terms(draft);
    submit->name = draft->name ? draft->name : default_name(draft);
    submit->budget = draft->budget ? draft->budget : config->budget;
    submit->pool = draft->pool || draft->reservation ? draft->pool : config->pool;
    submit->launch =
        (struct launch){.arguments = draft->arguments.items, .n_arguments = draft->arguments.count};
    submit->launch.output = draft->output;
    submit->launch.error = draft->error;
    submit->launch.has_umask = draft->umask.given;
    submit->launch.umask = draft->umask.value;
    if (!draft->umask.given)
        launch_take_umask(&submit->launch);
    shape_read_constraint(draft, submit, arena);
    submit->script = draft->script;
    submit->exclusive = draft->exclusive;
    submit->all_memory = draft->all_memory;
    submit->singleton = draft->singleton;
    if (draft->all_memory && draft->memory_mib.given)
        return FAIL(error, ERROR_USAGE, "give --mem or --all-mem, not both");
    submit->wait_if_lost = draft->on_lost && strcmp(draft->on_lost, "wait") == 0;
    if (draft->on_lost && !submit->wait_if_lost && strcmp(draft->on_lost, "requeue") != 0)
        return FAIL(error, ERROR_USAGE, "--on-lost takes requeue or wait, not \"%.64s\"",
                    draft->on_lost);
    if (!*submit->budget)
        return FAIL(error, ERROR_USAGE,
                    "say which budget pays for the job: --budget PATH (see `allot budget tree`)");
    return draft_shape(draft, submit, arena, error) &&
           read_placement(draft->placement, &submit->placement, error) &&
           pattern_check(draft->output, error) && pattern_check(draft->error, error) &&
           draft_times(draft, submit, error) &&
           batch_read_after(draft->after, submit, arena, error) &&
           (!draft->array || batch_read_array(draft->array, submit, arena, error)) &&
           (!draft->signal || launch_read_signal(draft->signal, &submit->launch, arena, error)) &&
           (!draft->launcher || launch_read_launcher(draft->launcher, &submit->launch, error)) &&
           find_min_runtime(draft, config, &submit->min_runtime_ms, error) &&
           find_directory(draft->directory, &submit->launch.directory, arena, error) &&
           finish_environment(draft, &submit->environment, arena, error) &&
           check_size(submit, error);
}

int job_exit_status(const struct job_view *job)
{
    if (job->state == JOB_SUCCEEDED)
        return 0;
    /* A job that was stopped may have exited 0 on its notice, and must not pass for a success. */
    return job->state != JOB_CANCELLED && job->exit_code > 0 && job->exit_code <= UINT8_MAX
               ? (int)job->exit_code
               : EXIT_UNFINISHED;
}
