/* The stand-in for srun: turns its options into a part for each node, and has them run. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "slurm/claims.h"
#include "slurm/conduct.h"
#include "slurm/filename.h"
#include "slurm/hostlist.h"
#include "slurm/stand_ins.h"
#include "slurm/values.h"

enum { BUSY_FIRST_MS = 10, BUSY_MAX_MS = 500, BUSY_REPORTED_MS = 60000, ALL_TASKS = -1 };

static const char help[] =
    "Usage: srun [OPTIONS] COMMAND...\n"
    "\n"
    "Allot's stand-in for Slurm's srun. It starts tasks on the nodes of the job that it is in.\n"
    "It takes Slurm's options; slurm.md in Allot's manual lists those that have an effect.\n";

struct srun {
    struct slurm_options options;
    struct allocation allocation;
    struct layout layout;
    struct conduct conduct;
    struct step_part common;
    const char *files[3]; /* Patterns for those that the nodes open, or NULL. */
    int64_t reader;       /* The task that gets our input, or ALL_TASKS. */
    struct arena *arena;
};

static bool check_request(struct srun *srun, struct error *error)
{
    struct slurm_options *options = &srun->options;
    slurm_options_inherit(options, SLURM_MPI, "SLURM_MPI_TYPE", false);
    const char *mpi = slurm_value(options, SLURM_MPI), *job = slurm_value(options, SLURM_JOBID);
    if (mpi && strcmp(mpi, "none") != 0)
        return REFUSE(error,
                      "%s=%.64s is not supported: Allot has no MPI wire-up. Only --mpi=none is",
                      options->given[SLURM_MPI].place, mpi);
    if (job && strtoll(job, NULL, 10) != srun->allocation.assignment.job)
        return REFUSE(error, "--jobid=%.64s is another job: use `allot exec` to enter one", job);
    return srun->allocation.hosts.count ||
           REFUSE(error, "only the job's first node can start a step");
}

static bool read_manner(struct srun *srun, struct error *error)
{
    struct slurm_options *options = &srun->options;
    slurm_options_inherit(options, SLURM_KILL_ON_BAD_EXIT, "SLURM_KILL_BAD_EXIT", false);
    slurm_options_inherit(options, SLURM_LABEL, "SLURM_LABELIO", false);
    slurm_options_inherit(options, SLURM_UNBUFFERED, "SLURM_UNBUFFEREDIO", false);
    slurm_options_inherit(options, SLURM_OPEN_MODE, "SLURM_OPEN_MODE", false);
    slurm_options_inherit(options, SLURM_WAIT, "SLURM_WAIT", false);
    slurm_options_inherit(options, SLURM_EXPORT, "SRUN_EXPORT_ENV", false);
    slurm_options_inherit(options, SLURM_EXPORT, "SLURM_EXPORT_ENV", false);
    const char *kills = slurm_value(options, SLURM_KILL_ON_BAD_EXIT),
               *directory = slurm_value(options, SLURM_CHDIR);
    srun->conduct.kills_on_bad_exit = kills && strcmp(kills, "0") != 0;
    srun->common.unbuffered = slurm_value(options, SLURM_UNBUFFERED);
    if (slurm_value(options, SLURM_LABEL))
        srun->common.label_width = snprintf(NULL, 0, "%" PRId64, srun->layout.tasks - 1);
    srun->common.umask = umask(0);
    umask((mode_t)srun->common.umask);

    char *here = get_current_dir_name(), mode;
    srun->common.directory = directory && *directory == '/' ? directory
                             : directory
                                 ? arena_printf(srun->arena, "%s/%s", here ? here : "", directory)
                                 : arena_copy_text(srun->arena, here ? here : "/");
    free(here);
    if (!slurm_read_open_mode(options, &mode, error) ||
        !slurm_read_time(options, SLURM_TIME, &srun->conduct.limit_ms, error) ||
        !slurm_read_count(options, SLURM_WAIT, 0, &srun->conduct.wait_ms, error))
        return false;
    srun->common.appends = mode == 'a';
    srun->conduct.wait_ms *= SECOND_MS;
    return true;
}

/* It is our signals' default to end us here, before there is any task. */
static void await_room(struct srun *srun)
{
    int64_t waited_ms = 0;
    for (int64_t pause_ms = BUSY_FIRST_MS; !layout_place(&srun->layout, srun->conduct.board);
         pause_ms = min_i64(2 * pause_ms, BUSY_MAX_MS)) {
        if (waited_ms < BUSY_REPORTED_MS && waited_ms + pause_ms >= BUSY_REPORTED_MS)
            fprintf(stderr,
                    "srun: Job %" PRId64
                    " step creation temporarily disabled, retrying (other steps "
                    "have its CPUs or GPUs: see --exact and --overlap)\n",
                    srun->allocation.assignment.job);
        usleep((useconds_t)(pause_ms * THOUSAND));
        waited_ms += pause_ms;
    }
}

static const char *name_file(const struct srun *srun, const char *pattern, int64_t node,
                             int64_t task, struct error *error)
{
    struct pattern_values values = allocation_pattern_values(
        &srun->allocation, srun->allocation.hosts.items[srun->layout.nodes[node].rank], node);
    return pattern ? slurm_filename(pattern, &values, srun->conduct.step, task, srun->arena, error)
                   : "";
}

/* A file for all the tasks is opened here, and one for each task or node there. */
static bool open_stream(struct srun *srun, int number, const char *pattern, struct error *error)
{
    int *stream = &srun->conduct.streams[number];
    *stream = number;
    if (!pattern || strcmp(pattern, "all") == 0)
        return true;
    if (slurm_filename_varies(pattern)) {
        srun->files[number] = pattern;
        return true;
    }
    const char *path =
        strcmp(pattern, "none") == 0 ? "/dev/null" : name_file(srun, pattern, 0, 0, error);
    int writing = O_WRONLY | O_CREAT | O_APPEND | (srun->common.appends ? 0 : O_TRUNC);
    *stream = path ? open(path, number ? writing : O_RDONLY, 0666) : -1;
    return path && (*stream >= 0 ||
                    FAIL(error, ERROR_SYSTEM, "cannot open %.300s: %s", path, strerror(errno)));
}

static bool open_streams(struct srun *srun, struct error *error)
{
    const char *input = slurm_value(&srun->options, SLURM_INPUT),
               *output = slurm_value(&srun->options, SLURM_OUTPUT),
               *errors = slurm_value(&srun->options, SLURM_ERROR);
    if (input && parse_integer(input, 0, srun->layout.tasks - 1, &srun->reader, error))
        input = NULL;
    else
        srun->reader = ALL_TASKS;
    return open_stream(srun, STDIN_FILENO, input, error) &&
           open_stream(srun, STDOUT_FILENO, output, error) &&
           open_stream(srun, STDERR_FILENO, errors ? errors : output, error);
}

static void describe_step(const struct srun *srun)
{
    const struct layout *layout = &srun->layout;
    struct words hosts = {0};
    int64_t *counts = ARENA_NEW(srun->arena, int64_t, layout->n_nodes);
    for (int64_t i = 0; i < layout->n_nodes; i++) {
        words_add(&hosts, srun->allocation.hosts.items[layout->nodes[i].rank], srun->arena);
        counts[i] = layout->nodes[i].tasks;
    }
    const struct {
        const char *name;
        int64_t value;
    } numbers[] = {
        {"SLURM_STEP_ID", srun->conduct.step},   {"SLURM_STEPID", srun->conduct.step},
        {"SLURM_NNODES", layout->n_nodes},       {"SLURM_STEP_NUM_NODES", layout->n_nodes},
        {"SLURM_NTASKS", layout->tasks},         {"SLURM_NPROCS", layout->tasks},
        {"SLURM_STEP_NUM_TASKS", layout->tasks},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        variable_set_number(numbers[i].name, numbers[i].value);
    const char *per_node = hostlist_counts(counts, hosts.count, srun->arena);
    setenv("SLURM_TASKS_PER_NODE", per_node, true);
    setenv("SLURM_STEP_TASKS_PER_NODE", per_node, true);
    setenv("SLURM_STEP_NODELIST", hostlist_compress(hosts, srun->arena), true);
    setenv("SLURM_LAUNCH_NODE_IPADDR", srun->allocation.hosts.items[0], true);
    setenv("SLURM_DISTRIBUTION",
           layout->cyclic || layout->tasks == layout->n_nodes ? "cyclic" : "block", true);
    static const struct {
        enum slurm_option option;
        const char *name;
    } echoes[] = {{SLURM_CPUS_PER_TASK, "SLURM_CPUS_PER_TASK"}, {SLURM_JOB_NAME, "SLURM_JOB_NAME"}};
    for (size_t i = 0; i < COUNT_OF(echoes); i++)
        if (slurm_value(&srun->options, echoes[i].option))
            setenv(echoes[i].name, slurm_value(&srun->options, echoes[i].option), true);
    /* It was ignored if it could not hold the tasks. */
    const char *most = slurm_value(&srun->options, SLURM_NTASKS_PER_NODE);
    if (most && strtoll(most, NULL, 10) >= counts[0])
        setenv("SLURM_NTASKS_PER_NODE", most, true);
}

static bool gather_environment(struct srun *srun, struct error *error)
{
    struct words all = {0}, settings = {0};
    bool everything;
    if (!slurm_read_export(&srun->options, &settings, &everything, error))
        return false;
    describe_step(srun);
    for (char **entry = environ; *entry; entry++)
        if (everything || !strncmp(*entry, "SLURM_", 6) || !strncmp(*entry, "ALLOT_", 6))
            words_add(&all, *entry, srun->arena);
    for (size_t i = 0; i < settings.count; i++)
        words_add(&all, settings.items[i], srun->arena);
    srun->common.environment = all.items;
    srun->common.n_environment = all.count;
    return true;
}

static bool make_part(const struct srun *srun, int64_t number, struct step_part *part,
                      struct error *error)
{
    const struct layout_node *node = &srun->layout.nodes[number];
    struct step_task *tasks = ARENA_NEW(srun->arena, struct step_task, node->tasks);
    *part = srun->common;
    part->host = srun->allocation.hosts.items[node->rank];
    part->node = number;
    part->cpus = node->cpus;
    part->gpus = node->n_gpus;
    part->tasks = tasks;
    part->n_tasks = (size_t)node->tasks;
    for (int64_t local = 0; local < node->tasks; local++) {
        struct step_task *task = &tasks[local];
        task->id = layout_task_id(&srun->layout, number, local);
        task->gpus = layout_task_gpus(&srun->layout, number, local, &task->n_gpus);
        task->takes_input =
            !srun->files[STDIN_FILENO] && (srun->reader == ALL_TASKS || srun->reader == task->id);
        const char **names[] = {&task->input, &task->output, &task->error};
        for (size_t i = 0; i < COUNT_OF(names); i++)
            if (!(*names[i] = name_file(srun, srun->files[i], number, task->id, error)))
                return false;
    }
    return true;
}

static bool run_step(struct srun *srun, int *status, struct error *error)
{
    struct step_part *parts = ARENA_NEW(srun->arena, struct step_part, srun->layout.n_nodes);
    srun->conduct.allocation = &srun->allocation;
    srun->conduct.layout = &srun->layout;
    srun->conduct.parts = parts;
    srun->conduct.board = board_join(&srun->conduct.step, error);
    if (srun->conduct.board < 0)
        return false;
    await_room(srun);
    bool ok = open_streams(srun, error) && gather_environment(srun, error);
    for (int64_t i = 0; ok && i < srun->layout.n_nodes; i++)
        ok = make_part(srun, i, &parts[i], error);
    return ok && conduct_step(&srun->conduct, status, srun->arena, error);
}

bool srun_main(struct words words, int *status, struct arena *arena, struct error *error)
{
    struct srun srun = {.options = {.command = COMMAND_SRUN, .arena = arena}, .arena = arena};
    const struct slurm_options *options = &srun.options;
    if (!slurm_options_read(&srun.options, &words, "", error))
        return false;
    if (slurm_value(options, SLURM_HELP) || slurm_value(options, SLURM_VERSION)) {
        fputs(slurm_value(options, SLURM_HELP) ? help : "allot " ALLOT_VERSION "\n", stdout);
        return true;
    }
    if (!words.count)
        return REFUSE(error, "No command given to execute");
    srun.common.arguments = words.items;
    srun.common.n_arguments = words.count;
    if (!allocation_load(&srun.allocation, arena, error) || !check_request(&srun, error) ||
        !layout_plan(&srun.layout, &srun.allocation, &srun.options, error) ||
        !read_manner(&srun, error))
        return false;
    for (size_t i = 0; i < options->warnings.count && !slurm_value(options, SLURM_QUIET); i++)
        fprintf(stderr, "srun: Warning: %s\n", options->warnings.items[i]);
    return run_step(&srun, status, error);
}
