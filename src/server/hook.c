#include "server/hook.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "base/units.h"

enum { READ_BYTES = 65536, KEY_LIKE_BYTES = 32, DOTS = 3, OWN_END = 3, FAILURE_BYTES_MAX = 400 };

static char **make_arguments(const struct hook *hook, struct arena *arena)
{
    const char *first[] = {
        "/bin/sh",
        "-c",
        "exec timeout -s KILL \"$@\"",
        "allot-provider",
        arena_printf(arena, "%s", show_decimal(hook->limit_ms, SECOND_MS).text),
        "/bin/sh",
        "-c",
        hook->command,
        "allot-provider",
    };
    size_t count = 0;
    while (hook->arguments[count])
        count++;
    char **words = ARENA_NEW(arena, char *, COUNT_OF(first) + count + 1);
    memcpy((void *)words, (const void *)first, sizeof first);
    memcpy((void *)(words + COUNT_OF(first)), (const void *)hook->arguments, count * sizeof *words);
    return words;
}

static bool is_set(const struct hook *hook, const char *variable)
{
    for (const char **setting = hook->settings; *setting; setting++)
        if (strncmp(variable, *setting, strcspn(*setting, "=") + 1) == 0)
            return true;
    return false;
}

static char **make_environment(const struct hook *hook, struct arena *arena)
{
    VECTOR(const char *) all = {0};
    for (const char **setting = hook->settings; *setting; setting++)
        VECTOR_PUSH(&all, *setting);
    for (char **variable = environ; *variable; variable++)
        if (!is_set(hook, *variable) && strncmp(*variable, "NOTIFY_SOCKET=", 14) != 0)
            VECTOR_PUSH(&all, *variable);
    VECTOR_PUSH(&all, NULL);
    char **copy = arena_copy(arena, (const void *)all.items, all.count * sizeof *copy);
    free((void *)all.items);
    return copy;
}

/* It holds the reading end of its own output too, so that our death is no SIGPIPE to it. */
static int spawn(struct hook *hook, int input, const int output[2])
{
    struct arena arena = {0};
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, output[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, output[1], STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&files, output[0], OWN_END);
    posix_spawn_file_actions_addclosefrom_np(&files, OWN_END + 1);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    pid_t pid;
    int cause = posix_spawn(&pid, "/bin/sh", &files, &attributes, make_arguments(hook, &arena),
                            make_environment(hook, &arena));
    hook->pid = cause ? 0 : pid;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    arena_close(&arena);
    return cause;
}

static void wipe_input(struct hook *hook)
{
    if (hook->input.size)
        explicit_bzero(hook->input.data, hook->input.size);
    buffer_close(&hook->input);
}

bool hook_start(struct hook *hook, int64_t limit_ms, struct error *error)
{
    int input = memfd_create("allot-provider", MFD_CLOEXEC), output[2] = {-1, -1};
    hook->limit_ms = limit_ms;
    hook->deadline_ms = monotonic_ms() + limit_ms;
    int cause = input >= 0 && write_all(input, buffer_bytes(&hook->input)) &&
                        lseek(input, 0, SEEK_SET) == 0 && pipe2(output, O_CLOEXEC) == 0 &&
                        fcntl(output[0], F_SETFL, O_NONBLOCK) == 0
                    ? spawn(hook, input, output)
                    : errno;
    wipe_input(hook);
    close(input);
    close(output[1]);
    hook->output = output[0];
    if (!cause)
        return true;
    close(output[0]);
    return FAIL(error, ERROR_SYSTEM, "cannot be started: %s", strerror(cause));
}

/* A long word is cut back as it grows, so that no part of it stays however the line ends. */
static void keep_byte(struct hook *hook, uint8_t byte)
{
    hook->word = isalnum(byte) ? hook->word + 1 : 0;
    if (byte == '\n' || byte == '\r') {
        hook->column = 0;
        return;
    }
    if (hook->word > KEY_LIKE_BYTES)
        return;
    size_t size = 1;
    if (hook->word == KEY_LIKE_BYTES) {
        hook->column -= KEY_LIKE_BYTES - 1;
        size = DOTS;
        byte = '.';
    }
    for (size_t i = 0; i < size; i++, hook->column++)
        if (hook->column < HOOK_LINE_BYTES_MAX)
            hook->line[hook->column] = (char)byte;
    hook->line[min_i64((int64_t)hook->column, HOOK_LINE_BYTES_MAX)] = 0;
}

static void read_output(struct hook *hook)
{
    static uint8_t data[READ_BYTES];
    ssize_t size = read(hook->output, data, sizeof data);
    for (ssize_t i = 0; i < size; i++)
        keep_byte(hook, data[i]);
}

const char *hook_poll(struct hook *hook, struct arena *arena)
{
    int status = 0;
    bool has_ended = waitpid(hook->pid, &status, WNOHANG) != 0;
    read_output(hook);
    if (!has_ended)
        return NULL;
    if (!status)
        return "";
    struct buffer failure = {0};
    if (monotonic_ms() >= hook->deadline_ms)
        buffer_printf(&failure, "had not ended after %s", show_rough_duration(hook->limit_ms).text);
    else if (WIFSIGNALED(status))
        buffer_printf(&failure, "was killed by signal %d", WTERMSIG(status));
    else
        buffer_printf(&failure, "exited with status %d", WEXITSTATUS(status));
    buffer_add_text(&failure, *hook->line ? ": " : "");
    text_escape(&failure, hook->line);
    const char *whole = buffer_text(&failure);
    int size = (int)min_i64((int64_t)failure.size, FAILURE_BYTES_MAX);
    while (((uint8_t)whole[size] & 0xc0) == 0x80) /* Within a character. */
        size--;
    const char *text = arena_printf(arena, "%.*s", size, whole);
    buffer_close(&failure);
    return text;
}

void hook_close(struct hook *hook)
{
    wipe_input(hook);
    if (hook->pid)
        close(hook->output);
}
