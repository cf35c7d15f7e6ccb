/* srun's process on one node. It runs that node's tasks, and when they have ended, or srun has
 * gone, it kills whatever they leave. slurm/step.h tells what it reads and writes. */
#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "slurm/stand_ins.h"
#include "slurm/task.h"
#include "wire/codec.h"

enum { INPUT_PIECE_BYTES = 32 << 10, CHILDREN_BYTES_MAX = 1 << 20, WATCHED_FIRST = 3 };

/* The handler's, so that a signal gets through while we wait for srun to take our output. */
static struct task *tasks;
static size_t n_tasks;

static void pass_on(int number)
{
    int saved = errno;
    for (size_t i = 0; i < n_tasks; i++)
        if (tasks[i].pid)
            kill(-tasks[i].pid, number == STEP_KILL_SIGNAL ? SIGKILL : number);
    errno = saved;
}

static bool read_fully(void *data, size_t size)
{
    ssize_t got = 0;
    for (size_t done = 0; done < size; done += (size_t)got)
        if ((got = read(STDIN_FILENO, (char *)data + done, size - done)) <= 0)
            return false;
    return true;
}

static bool read_part(struct step_part *part, struct arena *arena, struct error *error)
{
    uint32_t size;
    if (!read_fully(&size, sizeof size) || (size = ntohl(size)) > STEP_PART_BYTES_MAX)
        return REFUSE(error, "this is only for srun's own use");
    uint8_t *encoded = arena_alloc(arena, size);
    return (read_fully(encoded, size) || REFUSE(error, "srun has gone")) &&
           codec_decode((struct bytes){encoded, size}, &step_part_schema, CODEC_STRICT, part, arena,
                        error) &&
           (part->n_arguments || REFUSE(error, "the step has no command"));
}

struct input {
    uint8_t piece[INPUT_PIECE_BYTES];
    size_t size;
    bool ended;
};

/* Hands out the piece. True once every task that still reads has had it. */
static bool feed(struct input *input)
{
    bool is_taken = true;
    for (struct task *task = tasks; task < tasks + n_tasks; task++) {
        int *pipe = &task->pipes[STDIN_FILENO];
        size_t left = *pipe < 0 ? 0 : input->size - task->input_taken;
        ssize_t put = left ? write(*pipe, input->piece + task->input_taken, left) : 0;
        task->input_taken += (size_t)max_i64(put, 0);
        if (*pipe >= 0 && (input->ended || (put < 0 && errno != EAGAIN))) {
            close(*pipe);
            *pipe = -1;
        }
        is_taken &= *pipe < 0 || task->input_taken == input->size;
    }
    return is_taken;
}

static void refill(struct input *input)
{
    ssize_t got = read(STDIN_FILENO, input->piece, sizeof input->piece);
    input->size = (size_t)max_i64(got, 0);
    input->ended = got <= 0;
    for (size_t i = 0; i < n_tasks; i++)
        tasks[i].input_taken = 0;
}

/* Returns how many of the tasks ended. */
static size_t reap(int exits)
{
    struct signalfd_siginfo ignored;
    size_t count = 0;
    int status;
    while (read(exits, &ignored, sizeof ignored) > 0)
        continue;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        for (size_t i = 0; i < n_tasks; i++) {
            if (tasks[i].pid == pid) {
                task_end(&tasks[i], status);
                count++;
            }
        }
    }
    return count;
}

static void attend(int exits, struct arena *arena)
{
    struct pollfd *watched = ARENA_NEW(arena, struct pollfd, WATCHED_FIRST + 3 * n_tasks);
    struct pollfd *pipes = watched + WATCHED_FIRST;
    struct input *input = ARENA_NEW(arena, struct input, 1);
    for (size_t running = n_tasks; running && !watched[1].revents;) {
        bool is_hungry = feed(input) && !input->ended;
        watched[0] = (struct pollfd){is_hungry ? STDIN_FILENO : -1, POLLIN, 0};
        watched[1] = (struct pollfd){STDOUT_FILENO, 0, 0};
        watched[2] = (struct pollfd){exits, POLLIN, 0};
        for (size_t i = 0; i < 3 * n_tasks; i++) {
            const struct task *task = &tasks[i / 3];
            bool is_idle = i % 3 == STDIN_FILENO && task->input_taken == input->size;
            pipes[i] =
                (struct pollfd){is_idle ? -1 : task->pipes[i % 3], i % 3 ? POLLIN : POLLOUT, 0};
        }
        if (poll(watched, WATCHED_FIRST + 3 * n_tasks, -1) < 0)
            continue;
        if (watched[0].revents)
            refill(input);
        for (size_t i = 0; i < 3 * n_tasks; i++)
            if (i % 3 && pipes[i].revents)
                task_read(&tasks[i / 3], (int)(i % 3));
        if (watched[2].revents)
            running -= reap(exits);
    }
}

/* As a subreaper we inherit the children of each that we kill, even those in other sessions. */
static void kill_the_rest(struct arena *arena)
{
    const char *path = arena_printf(arena, "/proc/self/task/%d/children", getpid());
    struct buffer children = {0};
    pass_on(STEP_KILL_SIGNAL);
    for (size_t i = 0; i < n_tasks; i++)
        tasks[i].pid = 0;
    while (file_read(path, CHILDREN_BYTES_MAX, &children, &(struct error){0}) && children.size) {
        char *at = (char *)buffer_text(&children);
        for (long pid; (pid = strtol(at, &at, 10)) > 0;)
            if (kill((pid_t)pid, SIGKILL) != 0 || waitpid((pid_t)pid, NULL, 0) < 0)
                path = "";
        children.size = 0;
    }
    buffer_close(&children);
}

static bool start_tasks(const struct step_part *part, struct arena *arena, struct error *error)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    const char *devices = arena_copy_text(arena, visible ? visible : "");
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    tasks_enter(part, arena);
    tasks = ARENA_NEW(arena, struct task, part->n_tasks);
    for (; n_tasks < part->n_tasks; n_tasks++)
        if (!task_open(&tasks[n_tasks], part, n_tasks, error))
            return false;
    for (size_t i = 0; i < n_tasks; i++)
        if (!task_start(&tasks[i], devices, error))
            return false;
    return true;
}

bool tasks_main(struct words words, int *status, struct arena *arena, struct error *error)
{
    (void)words;
    sigset_t passed = step_signals(), exit_only;
    sigaddset(&passed, STEP_KILL_SIGNAL);
    sigemptyset(&exit_only);
    sigaddset(&exit_only, SIGCHLD);
    sigprocmask(SIG_BLOCK, &passed, NULL);
    sigprocmask(SIG_BLOCK, &exit_only, NULL);
    signal(SIGPIPE, SIG_IGN);
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&passed, number) == 1)
            sigaction(number, &(struct sigaction){.sa_handler = pass_on, .sa_flags = SA_RESTART},
                      NULL);

    char **inherited = environ;
    struct step_part part;
    int exits = signalfd(-1, &exit_only, SFD_NONBLOCK | SFD_CLOEXEC);
    bool ok =
        (exits >= 0 || FAIL(error, ERROR_SYSTEM, "cannot watch tasks: %s", strerror(errno))) &&
        read_part(&part, arena, error) && start_tasks(&part, arena, error);
    sigprocmask(SIG_UNBLOCK, &passed, NULL);
    if (ok)
        attend(exits, arena);
    sigprocmask(SIG_BLOCK, &passed, NULL);
    kill_the_rest(arena);
    for (size_t i = 0; i < n_tasks; i++)
        task_close(&tasks[i]);
    environ = inherited; /* The tasks' is in the arena. */
    *status = 0;
    return ok;
}
