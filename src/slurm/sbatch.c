#include "slurm/sbatch.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "client/batch.h"
#include "client/launch_flags.h"
#include "slurm/allocation.h"
#include "slurm/directives.h"
#include "slurm/filename.h"
#include "slurm/stand_ins.h"
#include "slurm/step.h"
#include "slurm/values.h"

enum { NICE_DEFAULT = 100, WARNING_DEFAULT_S = 60, WARNING_MAX_S = 65535 };

bool sbatch_read(struct sbatch *sbatch, const struct draft *draft)
{
    sbatch->options = (struct slurm_options){.command = COMMAND_SBATCH, .arena = sbatch->arena};
    return !draft->script.size ||
           slurm_read_directives(draft->script_path,
                                 arena_copy(sbatch->arena, draft->script.data, draft->script.size),
                                 &sbatch->options, &sbatch->found, sbatch->error);
}

bool sbatch_set(struct sbatch *sbatch, const char *flag, const char *value,
                enum slurm_option blamed)
{
    const struct option_row *row = option_find(draft_options, flag);
    ALLOT_ASSERT(row);
    return option_set(row, &sbatch->directives,
                      value ? arena_copy_text(sbatch->arena, value) : NULL, sbatch->arena,
                      sbatch->error) ||
           slurm_blame(&sbatch->options, blamed, sbatch->error);
}

void sbatch_export(struct sbatch *sbatch, const char *name, const char *value)
{
    if (value)
        words_add(&sbatch->variables, arena_printf(sbatch->arena, "%s=%s", name, value),
                  sbatch->arena);
}

static bool translate_plain(struct sbatch *sbatch)
{
    static const struct {
        enum slurm_option option;
        const char *flag, *variable;
    } rows[] = {
        {SLURM_JOB_NAME, "name", NULL},
        {SLURM_PARTITION, "pool", NULL},
        {SLURM_CHDIR, "chdir", NULL},
        {SLURM_RESERVATION, "reservation", "SLURM_JOB_RESERVATION"},
        {SLURM_DEPENDENCY, NULL, "SLURM_JOB_DEPENDENCY"},
        {SLURM_DISTRIBUTION, NULL, "SLURM_DISTRIBUTION"},
        {SLURM_GPU_BIND, NULL, "SLURM_GPU_BIND"},
        {SLURM_INPUT, NULL, INPUT_VARIABLE},
    };
    const struct slurm_options *options = &sbatch->options;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *value = slurm_value(options, rows[i].option);
        if (value && rows[i].flag && !sbatch_set(sbatch, rows[i].flag, value, rows[i].option))
            return false;
        if (rows[i].variable)
            sbatch_export(sbatch, rows[i].variable, value);
    }
    sbatch->directives.held = slurm_value(options, SLURM_HOLD);
    sbatch->directives.no_resume = slurm_value(options, SLURM_NO_REQUEUE);
    sbatch_export(sbatch, NO_REQUEUE_VARIABLE, sbatch->directives.no_resume ? "1" : NULL);
    sbatch_export(sbatch, "SLURM_OVERCOMMIT", slurm_value(options, SLURM_OVERCOMMIT) ? "1" : NULL);

    const char *nice = slurm_value(options, SLURM_NICE);
    int64_t niceness = NICE_DEFAULT;
    if (nice && *nice && !parse_integer(nice, INT32_MIN, INT32_MAX, &niceness, sbatch->error))
        return slurm_blame(options, SLURM_NICE, sbatch->error);
    sbatch->directives.priority = (struct amount){
        nice != NULL, nice ? max_i64(min_i64(-niceness, PRIORITY_MAX), -PRIORITY_MAX) : 0};
    return slurm_read_distribution(options, &(bool){false}, sbatch->error);
}

static bool translate_constraint(struct sbatch *sbatch)
{
    const char *text = slurm_value(&sbatch->options, SLURM_CONSTRAINT);
    char *rest = text ? arena_copy_text(sbatch->arena, text) : NULL;
    for (const char *feature; !sbatch->given->require.count && (feature = strsep(&rest, "&,"));) {
        if (!*feature || strpbrk(feature, strchr(feature, '=') ? "[]()*" : "[]()*|")) {
            error_set(
                sbatch->error, ERROR_USAGE,
                "\"%.64s\" is not supported: write FEATURE, or KEY=A|B for a choice of labels, "
                "joined by &",
                text);
            return slurm_blame(&sbatch->options, SLURM_CONSTRAINT, sbatch->error);
        }
        words_add(&sbatch->directives.require,
                  strchr(feature, '=') ? feature : arena_printf(sbatch->arena, "%s=true", feature),
                  sbatch->arena);
    }
    return true;
}

static int compare_indexes(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* Slurm takes ranges in any order, and in brackets. */
static bool sort_array(const char *text, struct buffer *sorted, struct error *error)
{
    struct arena arena = {0}, scratch = {0};
    VECTOR(int64_t) indexes = {0};
    char *rest = arena_copy_text(&arena, text + (*text == '['));
    rest[strcspn(rest, "]%")] = 0;
    bool ok = true;
    for (const char *range; ok && (range = strsep(&rest, ","));) {
        struct submit one = {0};
        arena_reset(&scratch);
        ok = batch_read_array(range, &one, &scratch, error) &&
             (indexes.count + one.n_array <= ARRAY_JOBS_MAX ||
              REFUSE(error, "an array has at most %d jobs", ARRAY_JOBS_MAX));
        for (size_t i = 0; ok && i < one.n_array; i++)
            VECTOR_PUSH(&indexes, one.array[i]);
    }
    if (indexes.count)
        qsort(indexes.items, indexes.count, sizeof *indexes.items, compare_indexes);
    for (size_t i = 0; i < indexes.count; i++)
        if (!i || indexes.items[i] != indexes.items[i - 1])
            buffer_printf(sorted, "%s%" PRId64, i ? "," : "", indexes.items[i]);
    buffer_add_text(sorted, text + strcspn(text, "%"));
    free(indexes.items);
    arena_close(&arena);
    arena_close(&scratch);
    return ok;
}

static bool translate_array(struct sbatch *sbatch)
{
    const char *text = slurm_value(&sbatch->options, SLURM_ARRAY);
    if (!text || batch_read_array(text, &(struct submit){0}, sbatch->arena, sbatch->error))
        return !text || sbatch_set(sbatch, "array", text, SLURM_ARRAY);
    struct buffer sorted = {0};
    bool ok =
        sort_array(text, &sorted, sbatch->error) &&
        batch_read_array(buffer_text(&sorted), &(struct submit){0}, sbatch->arena, sbatch->error);
    sbatch->directives.array = arena_copy_text(sbatch->arena, buffer_text(&sorted));
    buffer_close(&sorted);
    return ok || slurm_blame(&sbatch->options, SLURM_ARRAY, sbatch->error);
}

static bool translate_files(struct sbatch *sbatch)
{
    const struct slurm_options *options = &sbatch->options;
    bool is_array = sbatch->given->array || sbatch->directives.array;
    const char *output = slurm_value(options, SLURM_OUTPUT),
               *errors = slurm_value(options, SLURM_ERROR);
    output = output ? output : is_array ? "slurm-%A_%a.out" : "slurm-%j.out";
    const char *const patterns[] = {output, errors};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (patterns[i] &&
            !sbatch_set(sbatch, i ? "error" : "output",
                        strcasecmp(patterns[i], "none") == 0
                            ? "/dev/null"
                            : slurm_filename_translate(patterns[i], is_array, SLURM_BATCH_STEP, 0,
                                                       sbatch->arena),
                        i ? SLURM_ERROR : SLURM_OUTPUT))
            return false;
    /* Slurm's default is to truncate on a requeue too. Here those are routine, so that has to be
     * asked for. */
    char mode;
    if (!slurm_read_open_mode(options, &mode, sbatch->error))
        return false;
    sbatch->truncation = mode == 'a' ? TRUNCATE_NEVER : mode ? TRUNCATE_ALWAYS : TRUNCATE_AT_FIRST;
    sbatch_export(sbatch, "SLURM_OPEN_MODE", mode == 'a' ? "a" : mode ? "t" : NULL);
    return true;
}

static bool translate_export(struct sbatch *sbatch)
{
    const char *text = slurm_value(&sbatch->options, SLURM_EXPORT);
    bool all;
    if (!slurm_read_export(&sbatch->options, &sbatch->directives.environment, &all, sbatch->error))
        return false;
    sbatch->directives.clean_environment = !all;
    sbatch_export(sbatch, "SLURM_EXPORT_ENV", all ? NULL : text);
    return true;
}

/* [B:|R:]SIGNAL[@SECONDS]. The R concerns Slurm's reservations. */
static bool translate_signal(struct sbatch *sbatch)
{
    const char *text = slurm_value(&sbatch->options, SLURM_SIGNAL);
    if (!text)
        return true;
    size_t letters = strspn(text, "BRbr");
    letters = text[letters] == ':' ? letters + 1 : 0;
    char *seconds = arena_copy_text(sbatch->arena, text + letters);
    const char *name = strsep(&seconds, "@");
    int64_t warning_s = WARNING_DEFAULT_S;
    if ((seconds && !parse_integer(seconds, 0, WARNING_MAX_S, &warning_s, sbatch->error)) ||
        !launch_read_signal(name, &(struct launch){0}, sbatch->arena, sbatch->error))
        return slurm_blame(&sbatch->options, SLURM_SIGNAL, sbatch->error);
    struct amount limit = sbatch->given->time_limit_ms.given ? sbatch->given->time_limit_ms
                                                             : sbatch->directives.time_limit_ms;
    int64_t warning_ms = warning_s * SECOND_MS;
    if (limit.value && warning_ms >= limit.value) {
        warning_ms = limit.value / 2;
        slurm_warn(&sbatch->options, SLURM_SIGNAL,
                   "that is before the job would start, so it comes halfway to the time limit");
    }
    sbatch->directives.signal =
        arena_printf(sbatch->arena, "%s%s@%s", strcspn(text, "Bb") < letters ? "B:" : "", name,
                     show_duration(warning_ms).text);
    return true;
}

bool sbatch_translate(struct sbatch *sbatch, struct draft *draft)
{
    struct slurm_options *options = &sbatch->options;
    if (!sbatch->found)
        return true;
    if (draft->launcher && strcmp(draft->launcher, "once") != 0)
        return FAIL(sbatch->error, ERROR_USAGE,
                    "a script with #SBATCH lines starts its own tasks: leave out --launcher");
    slurm_options_inherit(options, SLURM_ACCOUNT, "SBATCH_ACCOUNT", true);
    slurm_options_inherit(options, SLURM_PARTITION, "SBATCH_PARTITION", true);
    slurm_options_inherit(options, SLURM_RESERVATION, "SBATCH_RESERVATION", true);
    slurm_options_inherit(options, SLURM_TIME, "SBATCH_TIMELIMIT", true);
    sbatch->given = draft;
    sbatch->directives.launcher = "once";
    if (!translate_plain(sbatch) || !translate_constraint(sbatch) || !translate_array(sbatch) ||
        !translate_files(sbatch) || !translate_export(sbatch) || !sbatch_translate_times(sbatch) ||
        !translate_signal(sbatch) || !sbatch_translate_shape(sbatch) ||
        !sbatch_translate_dependency(sbatch) || !sbatch_translate_account(sbatch))
        return false;
    draft_merge(draft, sbatch->directives, sbatch->arena);
    return true;
}

/* Whether the variable describes the job that this one is submitted from. */
static bool is_stale(const char *variable)
{
    static const char *const prefixes[] = {
        OWN_VARIABLES,      "SLURM_JOB",           "SLURM_ARRAY_",     "SLURM_STEP",
        "SLURM_N",          "SLURM_CPUS_",         "SLURM_GPU",        "SLURM_MEM_PER_",
        "SLURM_TASK",       "SLURM_RESTART_",      "SLURM_SUBMIT_",    "SLURM_PROCID=",
        "SLURM_LOCALID=",   "SLURM_GTIDS=",        "SLURM_CLUSTER_",   "SLURM_LAUNCH_",
        "SLURMD_",          "SLURM_DISTRIBUTION=", "SLURM_OPEN_MODE=", "SLURM_EXPORT_ENV=",
        "SLURM_OVERCOMMIT="};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(variable, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static void replace_variables(const struct sbatch *sbatch, struct bytes *environment)
{
    struct buffer all = {0};
    const char *text = (const char *)environment->data;
    for (size_t at = 0; at < environment->size; at += strlen(text + at) + 1)
        if (!is_stale(text + at))
            buffer_add(&all, text + at, strlen(text + at) + 1);
    for (size_t i = 0; i < sbatch->variables.count; i++)
        buffer_add(&all, sbatch->variables.items[i], strlen(sbatch->variables.items[i]) + 1);
    *environment = (struct bytes){arena_copy(sbatch->arena, all.data, all.size), all.size};
    buffer_close(&all);
}

static void export_number(struct sbatch *sbatch, const char *name, int64_t value)
{
    sbatch_export(sbatch, name, show_decimal(value, 1).text);
}

static void describe_array(struct sbatch *sbatch, const struct submit *submit)
{
    int64_t step = submit->n_array > 1 ? submit->array[1] - submit->array[0] : 1;
    for (size_t i = 2; i < submit->n_array; i++)
        step = submit->array[i] - submit->array[i - 1] == step ? step : 1;
    export_number(sbatch, "SLURM_ARRAY_TASK_COUNT", (int64_t)submit->n_array);
    export_number(sbatch, "SLURM_ARRAY_TASK_MIN", submit->array[0]);
    export_number(sbatch, "SLURM_ARRAY_TASK_MAX", submit->array[submit->n_array - 1]);
    export_number(sbatch, "SLURM_ARRAY_TASK_STEP", step);
}

static void describe_origin(struct sbatch *sbatch, const struct draft *draft)
{
    char host[HOST_NAME_MAX + 1] = "", *here = getcwd(NULL, 0),
                              *script = realpath(draft->script_path, NULL);
    gethostname(host, sizeof host - 1);
    sbatch_export(sbatch, "SLURM_SUBMIT_HOST", host);
    sbatch_export(sbatch, "SLURM_SUBMIT_DIR", here);
    sbatch_export(sbatch, COMMAND_VARIABLE, script);
    free(here);
    free(script);
}

void sbatch_finish(struct sbatch *sbatch, const struct draft *draft, struct submit *submit)
{
    struct launch *launch = &submit->launch;
    if (!sbatch->found) {
        if (getenv(COMMAND_VARIABLE))
            replace_variables(sbatch, &submit->environment);
        return;
    }
    launch->aliases = slurm_aliases(&launch->n_aliases, sbatch->arena);
    launch->truncation = sbatch->truncation;
    launch->warning_is_advice = true;
    /* The script expects that long between its signal and SIGTERM, when it is preempted too. */
    if (launch->warning_ms && !submit->has_grace && submit->min_runtime_ms) {
        submit->has_grace = true;
        submit->grace_ms =
            min_i64(max_i64(launch->warning_ms + KILL_WAIT_MS, GRACE_DEFAULT_MS), GRACE_MAX_MS);
    }
    if (draft->signal)
        sbatch_export(sbatch, SIGNAL_VARIABLE,
                      strncasecmp(draft->signal, "B:", 2) ? "tasks" : "script");
    if (submit->milli_cpus || submit->exclusive)
        sbatch_export(sbatch, CPUS_VARIABLE, "1");
    if (submit->n_array)
        describe_array(sbatch, submit);
    describe_origin(sbatch, draft);
    replace_variables(sbatch, &submit->environment);
}
