#include "executor/cgroup_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"

enum { FILE_BYTES_MAX = 64 << 20, VALUE_BYTES_MAX = 64 };

struct path {
    char text[PATH_MAX];
};

/* A path that does not fit comes out empty, and so names nothing. */
static struct path join(const char *directory, const char *file)
{
    struct path path;
    if (!*directory || snprintf(path.text, sizeof path.text, "%s/%s", directory, file) >= PATH_MAX)
        *path.text = 0;
    return path;
}

int cgroup_open(const char *directory, const char *file, int flags)
{
    return open(join(directory, file).text, flags | O_CLOEXEC);
}

bool cgroup_write(const char *directory, const char *file, const char *format, ...)
{
    char value[VALUE_BYTES_MAX];
    va_list arguments;
    va_start(arguments, format);
    ALLOT_ASSERT(vsnprintf(value, sizeof value, format, arguments) < VALUE_BYTES_MAX);
    va_end(arguments);

    int descriptor = cgroup_open(directory, file, O_WRONLY);
    if (descriptor < 0)
        return false;
    bool ok = write_all(descriptor, bytes_of_text(value));
    int reason = errno;
    close(descriptor);
    errno = reason;
    return ok;
}

bool cgroup_has(const char *directory, const char *file)
{
    return access(join(directory, file).text, F_OK) == 0;
}

/* Adds the file's contents to `out`, or nothing if it cannot be read. */
static void cgroup_read(const char *directory, const char *file, struct buffer *out)
{
    struct error ignored;
    file_read(join(directory, file).text, FILE_BYTES_MAX, out, &ignored);
}

int64_t cgroup_number(const char *directory, const char *file, const char *key)
{
    struct buffer text = {0};
    char start[VALUE_BYTES_MAX];
    snprintf(start, sizeof start, "\n%s%s", key, *key ? " " : "");
    buffer_add_byte(&text, '\n');
    cgroup_read(directory, file, &text);
    const char *line = strstr(buffer_text(&text), start);
    int64_t number = line ? strtoll(line + strlen(start), NULL, 10) : 0;
    buffer_close(&text);
    return number;
}

void cgroup_list(const char *directory, pid_list *pids)
{
    struct buffer text = {0};
    cgroup_read(directory, "cgroup.procs", &text);
    char *end;
    for (const char *at = buffer_text(&text);; at = end) {
        long pid = strtol(at, &end, 10);
        if (end == at)
            break;
        /* One in another PID namespace reads as 0, which kill(2) would take for our own group. */
        if (pid > 0)
            VECTOR_PUSH(pids, (pid_t)pid);
    }
    buffer_close(&text);
}

typedef VECTOR(char *) path_list;

/* Each cgroup comes before those below it. */
static path_list walk(const char *top)
{
    path_list paths = {0};
    VECTOR_PUSH(&paths, must_copy_text(top));
    for (size_t i = 0; i < paths.count; i++) {
        DIR *listing = opendir(paths.items[i]);
        if (!listing)
            continue;
        for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing))
            if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
                strcmp(entry->d_name, "..") != 0)
                VECTOR_PUSH(&paths, must_copy_text(join(paths.items[i], entry->d_name).text));
        closedir(listing);
    }
    return paths;
}

void cgroup_list_tree(const char *directory, pid_list *pids)
{
    path_list paths = walk(directory);
    for (size_t i = 0; i < paths.count; i++) {
        cgroup_list(paths.items[i], pids);
        free(paths.items[i]);
    }
    free(paths.items);
}

bool cgroup_remove_tree(const char *directory)
{
    if (rmdir(directory) == 0 || errno == ENOENT)
        return true;
    path_list paths = walk(directory);
    bool gone = false;
    for (size_t i = paths.count; i-- > 0;) {
        gone = rmdir(paths.items[i]) == 0 || errno == ENOENT;
        free(paths.items[i]);
    }
    free(paths.items);
    return gone;
}
