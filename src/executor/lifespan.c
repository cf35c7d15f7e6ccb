#include "executor/lifespan.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "core/launch_options.h"
#include "executor/capture.h"

enum {
    /* While processes outlast the kill, it is repeated on all of them, less and less often. */
    KILL_AGAIN_FIRST_MS = 50,
    KILL_AGAIN_MAX_MS = 5000,
    MEMORY_LOOK_MS = 1000,
};

static void send_notice(struct shim *shim)
{
    int file = open(spool_live_path(shim->task.root, shim->id, LIVE_STOP).text,
                    O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (file >= 0) {
        fchmod(file, 0644);
        close(file);
    }
    int signal =
        shim->warned ? SIGTERM : stop_signal_number(shim->task.assignment.launch.stop_signal);
    kill(shim->program.pid, signal);
    int64_t now_ms = monotonic_ms();
    shim->record.noticed = true;
    shim->record.notice_ms = record_age_ms(&shim->record, now_ms);
    shim->kill_at_ms = now_ms + 1 + shim->task.assignment.grace_ms;
    consoles_notice(&shim->consoles, signal);
}

void lifespan_check_exec(struct shim *shim)
{
    char reason[REASON_BYTES_MAX] = "";
    if (shim->program.failure < 0 || read(shim->program.failure, reason, sizeof reason - 1) < 0)
        return;
    shim_unwatch(shim, &shim->program.failure);
    if (*reason) {
        shim_set_ending(shim, ENDING_CANNOT_RUN, reason);
    } else if (!shim->killing) {
        shim->record.started = true;
        shim->record.start_ms = monotonic_ms() + 1;
        shim->record.start_wall_ms = wall_ms();
        shim->record.top = process_identify(shim->program.pid);
        if (shim->stopping)
            send_notice(shim);
        shim_publish(shim);
    }
}

static void kill_children(void)
{
    if (!processes_kill_children())
        processes_kill_descendants();
}

static bool has_children(void)
{
    siginfo_t child;
    return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

/* A call of `reap` must follow. With no child left, that sees to the cgroups. */
static void begin_kill(struct shim *shim)
{
    if (shim->killing)
        return;
    shim->killing = true;
    if (has_children())
        enclosure_kill(&shim->task.enclosure);
    shim->kill_again_ms = KILL_AGAIN_FIRST_MS;
    shim->kill_at_ms = monotonic_ms() + shim->kill_again_ms;
}

/* False if they still hold a process. Only an empty cgroup can be removed, so trying that first
 * usually saves listing them. */
static bool remove_cgroups(const struct shim *shim)
{
    const struct enclosure *enclosure = &shim->task.enclosure;
    if (enclosure_remove_if_empty(enclosure, shim->task.root, shim->id))
        return true;
    if (enclosure_kill(enclosure))
        return false;
    enclosure_remove_known(enclosure, shim->task.root, shim->id);
    return true;
}

static void finish(struct shim *shim)
{
    shim->record.ran_ms = record_age_ms(&shim->record, monotonic_ms());
    capture_finish(shim);

    bool never_ran = shim->ending == ENDING_EXITED && !shim->record.started;
    shim->record.ending = never_ran ? ENDING_SKIPPED : shim->ending;
    shim->record.detail = shim->detail;
    shim->kill_at_ms = NEVER;
    shim_publish(shim);
}

/* A wrapper may exit 0 after the kernel has killed the program that it ran. */
static void note_exit(struct shim *shim, int status)
{
    struct error account;
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    const struct assignment *assignment = &shim->task.assignment;
    /* A process that only holds the node always ends by our kill. */
    if (assignment->launch.launcher == LAUNCHER_ONCE && assignment->rank && shim->killing)
        signal = status = 0;
    shim->record.exit_code = signal ? 128 + signal : WEXITSTATUS(status);
    if (shim->ending != ENDING_EXITED)
        return;
    if ((signal == SIGKILL || !shim->task.enclosure.spares_survivors) &&
        enclosure_ran_out_of_memory(&shim->task.enclosure, &account)) {
        shim->record.exit_code = 128 + SIGKILL;
        shim->record.out_of_memory = true;
        shim_set_ending(shim, ENDING_EXITED, account.message);
    } else if (signal && sigabbrev_np(signal)) {
        snprintf(shim->detail, sizeof shim->detail, "killed by SIG%s", sigabbrev_np(signal));
    }
}

/* As a subreaper we inherit every orphan of the job, so having no child means that all have gone,
 * but for any that something else has put in its cgroups. */
static void reap(struct shim *shim)
{
    if (shim->record.ending != ENDING_NONE)
        return;
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
        consoles_reap(&shim->consoles, pid, status);
        if (pid != shim->program.pid)
            continue;
        shim->stopping = false;
        lifespan_check_exec(shim);
        shim->program.pid = 0;
        note_exit(shim, status);
        begin_kill(shim);
    }
    if (pid < 0 && remove_cgroups(shim))
        finish(shim);
    else if (shim->killing)
        kill_children();
}

/* Whether the top process is still there and still allowed to be. */
static bool is_running(struct shim *shim)
{
    lifespan_check_exec(shim);
    reap(shim);
    return shim->program.pid && !shim->killing && shim->ending != ENDING_CANNOT_RUN;
}

static void begin_stop(struct shim *shim)
{
    if (shim->stopping) {
        /* The early notice of a time limit may have left it more than its grace. */
        shim->kill_at_ms =
            min_i64(shim->kill_at_ms, monotonic_ms() + 1 + shim->task.assignment.grace_ms);
        return;
    }
    shim->stopping = true;
    if (shim->record.started) {
        send_notice(shim);
        shim_publish(shim);
    } else {
        /* The notice follows the exec, which a dead file server can put off for ever. */
        shim->kill_at_ms = monotonic_ms() + shim->task.assignment.grace_ms;
    }
}

void lifespan_notice(struct shim *shim)
{
    if (is_running(shim))
        begin_stop(shim);
}

void lifespan_end_grace(struct shim *shim)
{
    if (is_running(shim) && shim->stopping)
        shim->kill_at_ms = monotonic_ms();
}

void lifespan_kill(struct shim *shim, const char *why)
{
    if (!is_running(shim))
        return;
    shim_set_ending(shim, ENDING_LOST, why);
    begin_kill(shim);
    reap(shim);
}

void lifespan_finish(struct shim *shim)
{
    if (!is_running(shim))
        return;
    begin_kill(shim);
    reap(shim);
}

/* SIGTERM comes when the machine shuts down, and reaches the job as well. Its exit is then no
 * verdict on the job, so this is decided before reaping. */
void lifespan_take_signals(struct shim *shim)
{
    struct signalfd_siginfo signal;
    while (read(shim->signals, &signal, sizeof signal) > 0) {
        if (signal.ssi_signo == SIGTERM && shim->ending == ENDING_EXITED && !shim->killing) {
            shim_set_ending(shim, ENDING_LOST, "its shim was told to terminate");
            shim->record.suspect = shim->record.uid == geteuid() && signal.ssi_pid != 1;
            lifespan_notice(shim);
        }
    }
    reap(shim);
}

/* An update may have shortened the time limit to less than the warning. */
static int64_t warning_ms(const struct assignment *assignment)
{
    return assignment->launch.warning_ms < assignment->time_limit_ms ? assignment->launch.warning_ms
                                                                     : 0;
}

/* When its notice is due, or before that a warning that is only advice. */
static int64_t time_limit_at_ms(const struct shim *shim)
{
    int64_t limit_ms = shim->task.assignment.time_limit_ms -
                       (shim->warned ? 0 : warning_ms(&shim->task.assignment));
    return limit_ms && shim->record.started && !shim->stopping && !shim->killing
               ? shim->record.start_ms + limit_ms
               : NEVER;
}

static void meet_time_limit(struct shim *shim)
{
    const struct assignment *assignment = &shim->task.assignment;
    int64_t early_ms = shim->warned ? 0 : warning_ms(assignment);
    if (early_ms && assignment->launch.warning_is_advice) {
        int signal = stop_signal_number(assignment->launch.stop_signal);
        kill(shim->program.pid, signal);
        consoles_warn(&shim->consoles, signal);
        shim->warned = true;
        return;
    }
    shim->ending = ENDING_TIMED_OUT;
    begin_stop(shim);
    shim->kill_at_ms += early_ms;
}

static void look_at_memory(struct shim *shim)
{
    const struct enclosure *enclosure = &shim->task.enclosure;
    shim->memory_look_at_ms = NEVER;
    if (!enclosure_needs_watching(enclosure) || !is_running(shim))
        return;
    if (enclosure_ran_out_of_memory(enclosure, &(struct error){0})) {
        begin_kill(shim);
        reap(shim);
    } else {
        shim->memory_look_at_ms = monotonic_ms() + MEMORY_LOOK_MS;
    }
}

static void kill_again(struct shim *shim, int64_t now_ms)
{
    if (!shim->record.kill_ms) {
        shim->record.kill_ms = now_ms;
        /* The other ranks should not wait for these, nor be blamed for failing in turn. */
        shim->record.failing = shim->ending == ENDING_EXITED && shim->record.exit_code;
        shim->record.detail = shim->detail;
        shim_publish(shim);
    }
    enclosure_kill(&shim->task.enclosure);
    processes_kill_descendants();
    shim->kill_again_ms = min_i64(2 * shim->kill_again_ms, KILL_AGAIN_MAX_MS);
    shim->kill_at_ms = now_ms + shim->kill_again_ms;
}

int64_t lifespan_due_ms(const struct shim *shim)
{
    return min_i64(min_i64(shim->kill_at_ms, time_limit_at_ms(shim)), shim->memory_look_at_ms);
}

void lifespan_meet_deadlines(struct shim *shim)
{
    int64_t now_ms = monotonic_ms();
    if (now_ms >= time_limit_at_ms(shim) && is_running(shim))
        meet_time_limit(shim);
    if (now_ms >= shim->memory_look_at_ms)
        look_at_memory(shim);
    if (now_ms < shim->kill_at_ms)
        return;
    if (shim->killing) {
        kill_again(shim, now_ms);
    } else {
        lifespan_check_exec(shim);
        begin_kill(shim);
    }
    reap(shim);
}

void lifespan_begin(struct shim *shim)
{
    const struct shim_task *task = &shim->task;
    struct account account;
    struct error error;
    bool ok = account_find(task->assignment.unix_user, geteuid(), task->allow_root, &account,
                           &shim->arena, &error);
    shim->record.shim = process_identify(getpid());
    if (ok) {
        /* Should we die from here on, a sweep needs these to find the job. */
        shim->record.uid = account.uid;
        scribes_start(&shim->scribes, &task->assignment, &account);
        bool on_terminal = task->assignment.launch.terminal;
        int terminal[3] = {-1, -1, -1};
        ok = record_save(task->root, shim->id, &shim->record, &error) &&
             desk_open(shim, &account, &error) &&
             (!on_terminal ||
              consoles_open_terminal(&shim->consoles, &task->assignment, terminal, &error)) &&
             program_start(&shim->program, task, &account, on_terminal ? terminal : NULL,
                           &shim->arena, &error);
        program_close_streams(terminal);
    }
    if (ok) {
        shim_watch(shim, shim->program.failure);
        shim_watch(shim, shim->program.out);
        shim_watch(shim, shim->program.err);
        shim->memory_look_at_ms = monotonic_ms() + MEMORY_LOOK_MS;
    } else {
        shim_set_ending(shim, ENDING_CANNOT_RUN, error.message);
        shim->record.exit_code = EXIT_CANNOT_RUN;
        enclosure_remove_known(&task->enclosure, task->root, shim->id);
        finish(shim);
    }
}
