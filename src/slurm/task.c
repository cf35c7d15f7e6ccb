#include "slurm/task.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "slurm/allocation.h"
#include "wire/kit.h"

enum {
    PIECE_BYTES = 32 << 10,
    LINE_BYTES_MAX = 16 << 10, /* Of a longer line, other tasks' may come in between. */
    LAST_READS_MAX = 64,       /* What it leaves behind could keep a pipe full for ever. */
};

/* srun's PATH leads to the first node's stand-ins. */
static void repoint_path(const char *theirs, const char *ours, struct arena *arena)
{
    const char *path = getenv("PATH"), *at = path && theirs ? strstr(path, theirs) : NULL;
    if (at)
        setenv("PATH",
               arena_printf(arena, "%.*s%s%s", (int)(at - path), path, ours, at + strlen(theirs)),
               true);
}

void tasks_enter(const struct step_part *part, struct arena *arena)
{
    static const char *const nodes_own[] = {KIT_VARIABLE,       "ALLOT_STOP_FILE",
                                            "ALLOT_NODE_RANK",  "ALLOT_CPUS",
                                            "ALLOT_MEMORY_MIB", "ALLOT_PROTECTED_UNTIL"};
    const char *values[COUNT_OF(nodes_own)];
    for (size_t i = 0; i < COUNT_OF(nodes_own); i++)
        values[i] = arena_copy_text(arena, getenv(nodes_own[i]) ? getenv(nodes_own[i]) : "");
    clearenv();
    for (size_t i = 0; i < part->n_environment; i++)
        putenv(arena_copy_text(arena, part->environment[i]));
    repoint_path(getenv(KIT_VARIABLE), values[0], arena);
    for (size_t i = 0; i < COUNT_OF(nodes_own); i++)
        setenv(nodes_own[i], values[i], true);

    struct buffer ids = {0};
    for (size_t i = 0; i < part->n_tasks; i++)
        buffer_printf(&ids, "%s%" PRId64, i ? "," : "", part->tasks[i].id);
    setenv("SLURM_GTIDS", buffer_text(&ids), true);
    buffer_close(&ids);
    setenv("SLURMD_NODENAME", part->host, true);
    setenv("TMPDIR", "/tmp", false);
    variable_set_number("SLURM_NODEID", part->node);
    variable_set_number("SLURM_CPUS_ON_NODE", part->cpus);
    unsetenv("SLURM_GPUS_ON_NODE");
    if (part->gpus)
        variable_set_number("SLURM_GPUS_ON_NODE", part->gpus);
    umask((mode_t)part->umask);
    if (chdir(part->directory) != 0) {
        fprintf(stderr, "srun: error: %s: couldn't chdir to `%s': %s: going to /tmp instead\n",
                part->host, part->directory, strerror(errno));
        (void)!chdir("/tmp");
    }
}

bool task_open(struct task *task, const struct step_part *part, size_t local, struct error *error)
{
    *task = (struct task){.part = part, .plan = &part->tasks[local], .pipes = {-1, -1, -1}};
    const char *const paths[] = {task->plan->takes_input || *task->plan->input ? task->plan->input
                                                                               : "/dev/null",
                                 task->plan->output, task->plan->error};
    int writing = O_WRONLY | O_CREAT | O_APPEND | (part->appends ? 0 : O_TRUNC);
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        int flags = O_CLOEXEC | (i ? writing : O_RDONLY);
        task->outlets[i].file = *paths[i] ? open(paths[i], flags, 0666) : -1;
        if (*paths[i] && task->outlets[i].file < 0)
            return FAIL(error, ERROR_SYSTEM, "%s: cannot open %.300s: %s", part->host, paths[i],
                        strerror(errno));
    }
    return true;
}

/* `devices` is the job's CUDA_VISIBLE_DEVICES on this node. */
static void choose_devices(const struct step_task *plan, const char *devices)
{
    struct buffer chosen = {0};
    for (size_t i = 0; i < plan->n_gpus; i++) {
        const char *at = devices;
        for (int64_t skipped = 0; skipped < plan->gpus[i] && strchr(at, ','); skipped++)
            at = strchr(at, ',') + 1;
        buffer_printf(&chosen, "%s%.*s", i ? "," : "", (int)strcspn(at, ","), at);
    }
    setenv("CUDA_VISIBLE_DEVICES", buffer_text(&chosen), true);
    if (plan->n_gpus)
        setenv("SLURM_STEP_GPUS", buffer_text(&chosen), true);
}

static _Noreturn void become_task(const struct task *task, const char *devices, const int ends[3])
{
    const struct step_part *part = task->part;
    setpgid(0, 0);
    for (int i = 0; i <= STDERR_FILENO; i++)
        dup2(ends[i], i);
    variable_set_number("SLURM_PROCID", task->plan->id);
    variable_set_number("SLURM_LOCALID", task->plan - part->tasks);
    variable_set_number("SLURM_TASK_PID", getpid());
    choose_devices(task->plan, devices);
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);

    char **arguments = must_alloc((part->n_arguments + 1) * sizeof *arguments);
    memcpy(arguments, part->arguments, part->n_arguments * sizeof *arguments);
    execvp(arguments[0], arguments);
    /* Slurm also looks in the directory, and exits with the error's number. */
    int reason = errno;
    if (reason == ENOENT)
        execv(arguments[0], arguments);
    fprintf(stderr, "srun: error: execve(): %s: %s\n", arguments[0], strerror(reason));
    _exit(reason);
}

bool task_start(struct task *task, const char *devices, struct error *error)
{
    int ends[3] = {task->outlets[STDIN_FILENO].file, -1, -1};
    bool ok = true;
    for (int i = ends[0] >= 0; ok && i <= STDERR_FILENO; i++) {
        int pair[2] = {-1, -1};
        ok = pipe2(pair, O_CLOEXEC) == 0 && fcntl(pair[i == 0], F_SETFL, O_NONBLOCK) == 0;
        task->pipes[i] = pair[i == 0];
        ends[i] = pair[i != 0];
    }
    pid_t pid = ok ? fork() : -1;
    if (pid == 0)
        become_task(task, devices, ends);
    if (pid < 0)
        return FAIL(error, ERROR_SYSTEM, "%s: cannot start task %" PRId64 ": %s", task->part->host,
                    task->plan->id, strerror(errno));
    setpgid(pid, pid);
    task->pid = pid;
    for (int i = 0; i <= STDERR_FILENO; i++)
        close(ends[i]);
    return true;
}

/* If srun has gone, the loop soon learns that from our output. */
static void tell(const struct task *task, enum news_kind kind, uint32_t value, struct bytes text)
{
    struct step_news news = {htonl(kind), htonl((uint32_t)task->plan->id), htonl(value)};
    struct buffer whole = {0};
    buffer_add(&whole, &news, sizeof news);
    buffer_add(&whole, text.data, text.size);
    write_all(STDOUT_FILENO, buffer_bytes(&whole));
    buffer_close(&whole);
}

/* Passes on the first `size` bytes of what is waiting. */
static void emit(struct task *task, int stream, size_t size)
{
    struct outlet *outlet = &task->outlets[stream];
    struct buffer text = {0};
    if (!size)
        return;
    for (const uint8_t *at = outlet->line.data, *end = at + size, *next; at < end; at = next) {
        const uint8_t *newline = memchr(at, '\n', (size_t)(end - at));
        next = newline ? newline + 1 : end;
        if (task->part->label_width && !outlet->mid_line)
            buffer_printf(&text, "%*" PRId64 ": ", (int)task->part->label_width, task->plan->id);
        buffer_add(&text, at, (size_t)(next - at));
        outlet->mid_line = !newline;
    }
    buffer_consume(&outlet->line, size);
    if (outlet->file < 0) {
        tell(task, stream, (uint32_t)text.size, buffer_bytes(&text));
    } else if (!write_all(outlet->file, buffer_bytes(&text))) {
        fprintf(stderr, "srun: error: %s: cannot write task %" PRId64 "'s file: %s\n",
                task->part->host, task->plan->id, strerror(errno));
        close(outlet->file);
        outlet->file = -1;
    }
    buffer_close(&text);
}

static void close_pipe(struct task *task, int stream)
{
    if (task->pipes[stream] >= 0)
        close(task->pipes[stream]);
    task->pipes[stream] = -1;
}

bool task_read(struct task *task, int stream)
{
    struct buffer *line = &task->outlets[stream].line;
    ssize_t got = read(task->pipes[stream], buffer_reserve(line, PIECE_BYTES), PIECE_BYTES);
    if (got == 0)
        close_pipe(task, stream);
    if (got <= 0)
        return false;
    line->size += (size_t)got;
    const uint8_t *newline = memrchr(line->data, '\n', line->size);
    size_t whole = newline ? (size_t)(newline + 1 - line->data) : 0;
    bool is_due = task->part->unbuffered || line->size - whole >= LINE_BYTES_MAX;
    emit(task, stream, is_due ? line->size : whole);
    return true;
}

static void drain(struct task *task, int stream)
{
    struct outlet *outlet = &task->outlets[stream];
    for (int i = 0; i < LAST_READS_MAX && task_read(task, stream); i++)
        continue;
    if (task->part->label_width && (outlet->line.size || outlet->mid_line))
        buffer_add_byte(&outlet->line, '\n');
    emit(task, stream, outlet->line.size);
}

void task_end(struct task *task, int status)
{
    int value = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
    task->pid = 0;
    close_pipe(task, STDIN_FILENO);
    drain(task, STDOUT_FILENO);
    drain(task, STDERR_FILENO);
    tell(task, WIFSIGNALED(status) ? NEWS_SIGNAL : NEWS_EXIT, (uint32_t)value, (struct bytes){0});
}

void task_close(struct task *task)
{
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
        drain(task, stream);
        buffer_close(&task->outlets[stream].line);
    }
}
