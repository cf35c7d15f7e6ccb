#include "executor/program.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"
#include "core/launch_options.h"
#include "executor/environment.h"
#include "executor/ray.h"
#include "executor/spool.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\r"

enum { INTERPRETER_LINE_BYTES_MAX = 4096, INTERPRETER_WORDS_MAX = 2 };

/* As Linux reads the line: a path, and then all the rest as one argument. */
static size_t add_interpreter(char **words, struct bytes script, struct arena *arena)
{
    char *line = arena_copy(arena, script.data,
                            (size_t)min_i64((int64_t)script.size, INTERPRETER_LINE_BYTES_MAX));
    if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        line += strlen(BYTE_ORDER_MARK);
    size_t end = strcspn(line, "\n");
    while (end && strchr(BLANKS, line[end - 1]))
        end--;
    line[end] = 0;
    if (strncmp(line, "#!", 2) != 0 || end == 2) {
        words[0] = "/bin/sh";
        return 1;
    }
    words[0] = line + 2 + strspn(line + 2, BLANKS);
    char *gap = words[0] + strcspn(words[0], BLANKS);
    if (!*gap)
        return 1;
    words[1] = gap + strspn(gap, BLANKS);
    *gap = 0;
    return 2;
}

char **program_arguments(const struct assignment *assignment, const char *script_path,
                         struct arena *arena)
{
    const struct launch *launch = &assignment->launch;
    char **words = ARENA_NEW(arena, char *, INTERPRETER_WORDS_MAX + 2 + launch->n_arguments + 1);
    size_t count = 0;
    if (launch->n_aliases)
        words[count++] = (char *)launch->aliases[0];
    if (assignment->script.size) {
        count += add_interpreter(words + count, assignment->script, arena);
        words[count++] = arena_copy_text(arena, script_path);
    }
    for (size_t i = 0; i < launch->n_arguments; i++)
        words[count++] = (char *)launch->arguments[i];
    return words;
}

static bool store_script(const char *path, struct bytes script, const struct account *account,
                         struct error *error)
{
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500);
    bool ok = (file >= 0 && write_all(file, script) && account_lend_file(account, file)) ||
              FAIL(error, ERROR_SYSTEM, "cannot store the script as %s: %s", path, strerror(errno));
    if (file >= 0)
        close(file);
    return ok;
}

/* Not execvp, which searches our own PATH and hands a file that is no program to a shell. Returns
 * the reason for failing. */
static int execute(char **arguments, char **environment, struct arena *arena)
{
    const char *name = arguments[0], *path = environment_get(environment, "PATH");
    if (!*name || strchr(name, '/')) {
        execve(name, arguments, environment);
        return errno;
    }
    int reason = ENOENT;
    for (const char *at = path ? path : PROGRAM_PATH_DEFAULT;; at++) {
        int size = (int)strcspn(at, ":");
        char *file = arena_printf(arena, "%.*s%s/%s", size, at, size ? "" : ".", name);
        execve(file, arguments, environment);
        if (errno == EACCES) {
            /* A directory that the user may not search says nothing about the program. */
            if (access(file, F_OK) == 0)
                reason = EACCES;
        } else if (errno != ENOENT && errno != ENOTDIR && errno != ENAMETOOLONG && errno != ELOOP) {
            return errno;
        }
        at += size;
        if (!*at)
            return reason;
    }
}

/* Through the system call, since the C library will not touch the two signals that it reserves, and
 * its posix_spawn leaves them ignored. Zero is the default action on every architecture. */
static void reset_signals(void)
{
    const uint64_t action[8] = {0};
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, action, NULL, (size_t)(NSIG - 1) / 8);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Opening /dev/stdout checks the owner of the pipe or the terminal. */
static bool connect_streams(const int streams[3], uid_t owner)
{
    for (int i = 0; i <= STDERR_FILENO; i++)
        if (streams[i] >= 0 && (dup2(streams[i], i) < 0 || fchown(i, owner, -1) != 0))
            return false;
    return !isatty(STDIN_FILENO) || ioctl(STDIN_FILENO, TIOCSCTTY, 0) == 0;
}

/* Stands in for the command where that does not run, until the kill. */
static _Noreturn void hold_the_node(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, "allot-holder");
    closefrom(STDERR_FILENO + 1);
    for (;;)
        pause();
}

/* Returns only on failure, with the exit status. */
static int become_job(const struct program_setting *setting, char **arguments, const int streams[3],
                      int failure, struct arena *arena, struct error *error)
{
    const struct shim_task *task = setting->task;
    const struct account *account = &setting->account;
    const struct launch *launch = &task->assignment.launch;
    const char *directory = setting->directory;
    setsid();
    if (!connect_streams(streams, account->uid)) {
        error_set(error, ERROR_SYSTEM, "cannot connect the output: %s", strerror(errno));
        return EXIT_CANNOT_RUN;
    }
    if (!enclosure_enter(&task->enclosure, error) || !account_become(account, error))
        return EXIT_CANNOT_RUN;
    /* Only now, or a signal from its terminal or its client could make root dump core. */
    reset_signals();
    umask(launch->has_umask ? (mode_t)launch->umask : UMASK_DEFAULT);
    /* Ours all close at the exec; this is for any that a name service has left open. */
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);

    if (chdir(*directory ? directory : "/") != 0) {
        error_set(error, ERROR_SYSTEM, "cannot enter the directory \"%.300s\": %s", directory,
                  strerror(errno));
        return EXIT_CANNOT_RUN;
    }
    if (setting->launcher == LAUNCHER_ONCE && task->assignment.rank)
        hold_the_node();
    char **environment = setting->environment;
    int status =
        setting->launcher == LAUNCHER_RAY
            ? ray_bring_up(&task->assignment, arguments[0], &environment, failure, arena, error)
            : 0;
    if (status)
        return status;
    int reason = execute(arguments, environment, arena);
    error_set(error, ERROR_SYSTEM, "cannot run \"%.300s\": %s", arguments[0], strerror(reason));
    return reason == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* Its reading end does not block. */
static bool open_pipe(int ends[2], struct error *error)
{
    return (pipe2(ends, O_CLOEXEC) == 0 && fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0) ||
           FAIL(error, ERROR_SYSTEM, "cannot create a pipe: %s", strerror(errno));
}

void program_close_streams(const int streams[3])
{
    for (int i = 0; i <= STDERR_FILENO; i++)
        if (streams[i] >= 0)
            close(streams[i]);
}

bool program_spawn(const struct program_setting *setting, char **arguments, const int streams[3],
                   pid_t *pid, int *failure, struct arena *arena, struct error *error)
{
    int report[2];
    if (!open_pipe(report, error))
        return false;
    pid_t child = enclosure_fork(&setting->task->enclosure);
    if (child == 0) {
        int status = become_job(setting, arguments, streams, report[1], arena, error);
        (void)write_all(report[1], bytes_of_text(error->message));
        _exit(status);
    }
    if (child < 0) {
        error_set(error, ERROR_SYSTEM, "cannot create a process: %s", strerror(errno));
        close(report[0]);
    } else {
        *pid = child;
        *failure = report[0];
    }
    close(report[1]);
    return child > 0;
}

bool program_start(struct program *program, const struct shim_task *task,
                   const struct account *account, const int *terminal, struct arena *arena,
                   struct error *error)
{
    const char *root = task->root;
    const struct assignment *assignment = &task->assignment;
    struct attempt_id id = {assignment->job, assignment->attempt};
    struct spool_path script = spool_live_path(root, id, LIVE_SCRIPT);
    char **arguments = program_arguments(assignment, script.text, arena);
    if (!arguments[0])
        return REFUSE(error, "it has no command");
    if (assignment->script.size && !store_script(script.text, assignment->script, account, error))
        return false;
    program->name = arguments[0];
    program->setting = (struct program_setting){
        task, *account, assignment->launch.directory,
        environment_build(task, spool_live_path(root, id, LIVE_STOP).text, wall_ms(), arena),
        assignment->launch.launcher};

    int out[2] = {-1, -1}, err[2] = {-1, -1};
    bool ok = terminal || (open_pipe(out, error) && open_pipe(err, error));
    const int pipes[3] = {-1, out[1], err[1]};
    ok = ok && program_spawn(&program->setting, arguments, terminal ? terminal : pipes,
                             &program->pid, &program->failure, arena, error);
    program_close_streams(pipes);
    program->out = out[0];
    program->err = err[0];
    return ok;
}
