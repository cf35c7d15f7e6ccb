/* The top process of a Slurm script's job. It describes the job in Slurm's variables, runs the
 * script, and gives signals to those that Slurm would give them to. After a stop notice it outlives
 * the script, so that tasks can finish saving though the shell has died. */
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "core/launch_options.h"
#include "slurm/allocation.h"
#include "slurm/claims.h"
#include "slurm/filename.h"
#include "slurm/hostlist.h"
#include "slurm/stand_ins.h"
#include "slurm/step.h"
#include "wire/kit.h"

static void set_tasks(const struct allocation *allocation, struct arena *arena)
{
    size_t nodes = allocation->hosts.count;
    int64_t *cpus = ARENA_NEW(arena, int64_t, nodes), *tasks = ARENA_NEW(arena, int64_t, nodes);
    int64_t gpus = 0, total = variable_number("SLURM_NTASKS");
    for (size_t rank = 0; rank < nodes; rank++)
        gpus += allocation_gpus(allocation, rank);
    if (!total)
        total = variable_number("SLURM_NTASKS_PER_NODE") * (int64_t)nodes;
    if (!total)
        total = variable_number("SLURM_NTASKS_PER_GPU") * gpus;
    if (total) {
        variable_set_number("SLURM_NTASKS", total);
        variable_set_number("SLURM_NPROCS", total);
    }
    /* Where the script counts no tasks, Slurm says how many its CPUs have room for. */
    int64_t each = max_i64(variable_number("SLURM_CPUS_PER_TASK"), 1);
    for (size_t rank = 0; rank < nodes; rank++) {
        cpus[rank] = allocation_cpus(allocation, rank);
        tasks[rank] = total                   ? spread(total, (int64_t)nodes, (int64_t)rank)
                      : getenv(CPUS_VARIABLE) ? max_i64(cpus[rank] / each, 1)
                                              : 1;
    }
    setenv("SLURM_TASKS_PER_NODE", hostlist_counts(tasks, nodes, arena), true);
    setenv("SLURM_JOB_CPUS_PER_NODE", hostlist_counts(cpus, nodes, arena), true);
    variable_set_number("SLURM_CPUS_ON_NODE", cpus[0]);
}

static void set_gpus(const struct assignment *job)
{
    struct buffer list = {0};
    for (size_t i = 0; i < job->n_devices; i++)
        buffer_printf(&list, "%s%" PRId64, i ? "," : "", job->devices[i]);
    if (job->n_devices) {
        setenv("SLURM_JOB_GPUS", buffer_text(&list), true);
        variable_set_number("SLURM_GPUS_ON_NODE", (int64_t)job->n_devices);
    }
    buffer_close(&list);
}

/* After --export=NONE, Slurm gives what a login would. */
static void set_user(void)
{
    const struct passwd *user = getpwuid(getuid());
    variable_set_number("SLURM_JOB_UID", getuid());
    variable_set_number("SLURM_JOB_GID", getgid());
    if (!user)
        return;
    setenv("SLURM_JOB_USER", user->pw_name, true);
    setenv("USER", user->pw_name, false);
    setenv("LOGNAME", user->pw_name, false);
    setenv("HOME", user->pw_dir, false);
    setenv("SHELL", user->pw_shell, false);
}

static void describe_job(const struct allocation *allocation, struct arena *arena)
{
    /* These tell torchrun and Lightning of one process on each node, which the script may not
     * start. Under Slurm it says such things itself. */
    static const char *const misleading[] = {"PET_NNODES",      "PET_NPROC_PER_NODE",
                                             "PET_NODE_RANK",   "PET_MASTER_ADDR",
                                             "PET_MASTER_PORT", "NODE_RANK"};
    const struct assignment *job = &allocation->assignment;
    const char *id = arena_printf(arena, "%" PRId64, job->job),
               *nodes = arena_printf(arena, "%zu", allocation->hosts.count),
               *list = hostlist_compress(allocation->hosts, arena);
    const char *const variables[][2] = {
        {"SLURM_JOB_ID", id},
        {"SLURM_JOBID", id},
        {"SLURM_JOB_NAME", job->name},
        {"SLURM_JOB_PARTITION", job->pool},
        {"SLURM_JOB_NODELIST", list},
        {"SLURM_NODELIST", list},
        {"SLURM_JOB_NUM_NODES", nodes},
        {"SLURM_NNODES", nodes},
        {"SLURMD_NODENAME", allocation->hosts.items[0]},
        {"SLURM_NODEID", "0"},
        {"SLURM_PROCID", "0"},
        {"SLURM_LOCALID", "0"},
        {"SLURM_GTIDS", "0"},
        {"SLURM_CLUSTER_NAME", "allot"},
        {"ENVIRONMENT", "BATCH"},
        {"HOSTNAME", allocation->hosts.items[0]},
    };
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        setenv(variables[i][0], variables[i][1], true);
    for (size_t i = 0; i < COUNT_OF(misleading); i++)
        unsetenv(misleading[i]);
    setenv("SLURM_JOB_ACCOUNT", job->budget, false);
    setenv("TMPDIR", "/tmp", false);
    if (job->attempt > 1)
        variable_set_number("SLURM_RESTART_COUNT", job->attempt - 1);
    if (job->array) {
        variable_set_number("SLURM_ARRAY_JOB_ID", job->array);
        variable_set_number("SLURM_ARRAY_TASK_ID", job->array_index);
    }
    set_tasks(allocation, arena);
    set_gpus(job);
    set_user();
}

static bool open_input(const struct allocation *allocation, struct arena *arena,
                       struct error *error)
{
    struct pattern_values values =
        allocation_pattern_values(allocation, allocation->hosts.items[0], 0);
    const char *pattern = getenv(INPUT_VARIABLE);
    const char *path =
        pattern ? slurm_filename(pattern, &values, SLURM_BATCH_STEP, 0, arena, error) : NULL;
    return !pattern ||
           (path && (freopen(path, "r", stdin) ||
                     FAIL(error, ERROR_SYSTEM, "cannot read %.300s: %s", path, strerror(errno))));
}

/* A login shell's profile may replace the PATH, so the stand-ins are put back after it. */
static char **command_of(struct words words, struct arena *arena)
{

    const char *flag = words.count > 2 ? words.items[1] : "", *shell = basename(words.items[0]);
    bool logs_in =
        !strcmp(flag, "--login") || (flag[0] == '-' && flag[1] != '-' && strchr(flag, 'l'));
    if (!logs_in || (strcmp(shell, "bash") && strcmp(shell, "sh") && strcmp(shell, "zsh")))
        return (char **)words.items;
    const char **command = ARENA_NEW(arena, const char *, words.count + 3);
    command[0] = words.items[0];
    command[1] = flag;
    command[2] = "-c";
    command[3] = "PATH=$" KIT_VARIABLE ":$PATH; . \"$0\"";
    memcpy(command + 4, words.items + 2, (words.count - 2) * sizeof *command);
    return (char **)command;
}

static pid_t start(char **command, const sigset_t *usual)
{
    pid_t script = fork();
    if (script)
        setpgid(script, script);
    if (script)
        return script;
    setpgid(0, 0);
    variable_set_number("SLURM_TASK_PID", getpid());
    sigprocmask(SIG_SETMASK, usual, NULL);
    execvp(command[0], command);
    int reason = errno;
    fprintf(stderr, "allot: cannot run \"%s\": %s\n", command[0], strerror(reason));
    _exit(reason == ENOENT ? 127 : 126);
}

struct supervision {
    const struct assignment *job;
    int board;
    pid_t group;
    bool script_ended, stopping, terminated;
    int status;
    int64_t terminate_at_ms; /* 0 is never. */
};

static void terminate(struct supervision *supervision)
{
    if (!supervision->terminated)
        kill(-supervision->group, SIGTERM);
    supervision->terminated = true;
    supervision->terminate_at_ms = 0;
}

static bool is_stopping(void)
{
    const char *file = getenv("ALLOT_STOP_FILE");
    return file && access(file, F_OK) == 0;
}

/* A stop that begins with the script's own signal goes on as the end of a job does in Slurm:
 * SIGTERM follows, some time before the kill. */
static void take_signal(struct supervision *supervision, int number)
{
    const struct assignment *job = supervision->job;
    bool is_notice = !supervision->stopping && is_stopping();
    bool is_for_tasks =
        step_takes_notice() && number == stop_signal_number(job->launch.stop_signal);
    supervision->stopping |= is_notice;
    if (is_notice && number == SIGTERM && step_takes_notice())
        board_note_termination(supervision->board);
    if (is_notice && (number == SIGTERM || (is_for_tasks && !board_has_steps(supervision->board))))
        terminate(supervision);
    else if (is_notice)
        supervision->terminate_at_ms =
            monotonic_ms() + job->grace_ms - min_i64(KILL_WAIT_MS, job->grace_ms / 4);
    if (!is_for_tasks && !supervision->script_ended && !(is_notice && number == SIGTERM))
        kill(supervision->group, number);
}

/* False once nothing is left to wait for. */
static bool reap(struct supervision *supervision)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid == supervision->group && !supervision->script_ended) {
            supervision->script_ended = true;
            supervision->status = status;
        }
    }
    if (!supervision->script_ended)
        return true;
    if (!supervision->stopping)
        return false;
    terminate(supervision);
    return pid == 0 && kill(-supervision->group, 0) == 0;
}

static void supervise(struct supervision *supervision, const sigset_t *heard)
{
    do {
        int64_t due_ms = supervision->terminate_at_ms;
        int64_t wait_ms = due_ms ? max_i64(due_ms - monotonic_ms(), 0) : DAY_MS;
        struct timespec wait = {wait_ms / SECOND_MS, wait_ms % SECOND_MS * MILLION};
        int number = sigtimedwait(heard, NULL, &wait);
        if (number > 0 && number != SIGCHLD)
            take_signal(supervision, number);
        if (due_ms && monotonic_ms() >= due_ms)
            terminate(supervision);
    } while (reap(supervision));
}

bool script_main(struct words words, int *status, struct arena *arena, struct error *error)
{
    sigset_t heard = step_signals(), usual;
    sigaddset(&heard, SIGCHLD);
    sigprocmask(SIG_BLOCK, &heard, &usual);
    struct allocation allocation;
    if (!allocation_load(&allocation, arena, error))
        return false;
    if (!words.count || !allocation.hosts.count)
        return REFUSE(error, "this is only for Allot's own use");
    describe_job(&allocation, arena);
    struct supervision supervision = {&allocation.assignment, .board = board_create(error)};
    if (supervision.board < 0 || !open_input(&allocation, arena, error))
        return false;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    supervision.group = start(command_of(words, arena), &usual);
    if (supervision.group < 0)
        return FAIL(error, ERROR_SYSTEM, "cannot create a process: %s", strerror(errno));
    supervise(&supervision, &heard);
    *status = step_exit_code(supervision.status);
    /* The shim takes that signal as a hint to look for a lack of memory. */
    if (WIFSIGNALED(supervision.status) && WTERMSIG(supervision.status) == SIGKILL)
        raise(SIGKILL);
    return true;
}
