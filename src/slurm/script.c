/* The top process of a Slurm script's job. It describes the job in Slurm's variables, runs the
 * script, and gives signals to those that Slurm would give them to. After a stop notice it outlives
 * the script, so that tasks can finish saving though the shell has died. */
#include <dirent.h>
#include <errno.h>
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
#include "slurm/job_variables.h"
#include "slurm/stand_ins.h"
#include "slurm/step.h"
#include "wire/kit.h"

enum { LOOK_AGAIN_MS = 200 };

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
    if (!logs_in ||
        (strcmp(shell, "bash") != 0 && strcmp(shell, "sh") != 0 && strcmp(shell, "zsh") != 0))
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
    if (script > 0)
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
    pid_t script;
    bool script_ended, stopping, terminated;
    int status;
    int64_t terminate_at_ms; /* 0 is never. */
};

/* Whether there is any other process in our session. `timeout`, for one, leaves the script's group.
 */
static bool signal_session(pid_t group, int number)
{
    bool found = kill(-group, number) == 0;
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && pid != getpid() && getsid(pid) == getpid() && getpgid(pid) != group)
            found |= kill(pid, number) == 0;
    }
    if (processes)
        closedir(processes);
    return found;
}

static void terminate(struct supervision *supervision)
{
    if (!supervision->terminated)
        signal_session(supervision->script, SIGTERM);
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
        kill(supervision->script, number);
}

/* False once nothing is left to wait for. */
static bool reap(struct supervision *supervision)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid == supervision->script && !supervision->script_ended) {
            supervision->script_ended = true;
            supervision->status = status;
        }
    }
    if (!supervision->script_ended)
        return true;
    if (!supervision->stopping)
        return false;
    terminate(supervision);
    return signal_session(supervision->script, 0) || board_has_steps(supervision->board);
}

static void supervise(struct supervision *supervision, const sigset_t *heard)
{
    do {
        int64_t due_ms = supervision->terminate_at_ms;
        int64_t wait_ms = due_ms                      ? max_i64(due_ms - monotonic_ms(), 0)
                          : supervision->script_ended ? LOOK_AGAIN_MS
                                                      : DAY_MS;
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
    job_variables_set(&allocation, arena);
    struct supervision supervision = {&allocation.assignment, .board = board_create(error)};
    if (supervision.board < 0 || !open_input(&allocation, arena, error))
        return false;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    supervision.script = start(command_of(words, arena), &usual);
    if (supervision.script < 0)
        return FAIL(error, ERROR_SYSTEM, "cannot create a process: %s", strerror(errno));
    supervise(&supervision, &heard);
    *status = step_exit_code(supervision.status);
    /* The shim takes that signal as a hint to look for a lack of memory. */
    if (WIFSIGNALED(supervision.status) && WTERMSIG(supervision.status) == SIGKILL)
        raise(SIGKILL);
    return true;
}
