#include "executor/processes.h"

#include <dirent.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"

enum {
    PROC_FILE_BYTES_MAX = 8 << 20,
    /* Fields of /proc/PID/stat, numbered as in proc(5). */
    STAT_PARENT = 4,
    STAT_GROUP = 5,
    STAT_SESSION = 6,
    STAT_THREADS = 20,
    STAT_START = 22,
    /* How often to look for an exit on a kernel with no pidfd. */
    AWAIT_PAUSE_MS = 10,
    GENERATIONS_MAX = 256,
};

struct entry {
    struct process process;
    int64_t parent, group, session;
    bool exited, chosen;
};

typedef VECTOR(struct entry) census;

static bool read_proc(int64_t pid, const char *name, struct buffer *out)
{
    char path[96];
    struct error ignored;
    snprintf(path, sizeof path, "/proc/%" PRId64 "/%s", pid, name);
    return file_read(path, PROC_FILE_BYTES_MAX, out, &ignored);
}

static bool read_entry(int64_t pid, struct entry *entry)
{
    struct buffer stat = {0};
    /* The command's name may hold anything, so the fields are counted from its last bracket. */
    char *at = read_proc(pid, "stat", &stat) ? strrchr(buffer_text(&stat), ')') : NULL;
    bool ok = at && strlen(at) > 3;
    if (ok) {
        bool zombie = at[2] == 'Z' || at[2] == 'X';
        int64_t fields[STAT_START + 1] = {0};
        at += 3;
        for (int i = STAT_PARENT; i <= STAT_START; i++)
            fields[i] = strtoll(at, &at, 10);
        /* A process whose first thread has exited reads as a zombie while the others run on. */
        *entry = (struct entry){.process = {pid, fields[STAT_START]},
                                .parent = fields[STAT_PARENT],
                                .group = fields[STAT_GROUP],
                                .session = fields[STAT_SESSION],
                                .exited = zombie && fields[STAT_THREADS] <= 1};
    }
    buffer_close(&stat);
    return ok;
}

struct process process_identify(int64_t pid)
{
    struct entry entry;
    return read_entry(pid, &entry) ? entry.process : (struct process){0};
}

bool process_descends_from(int64_t pid, int64_t ancestor)
{
    struct entry entry = {.parent = pid};
    for (int i = 0; i < GENERATIONS_MAX && read_entry(entry.parent, &entry); i++)
        if (entry.parent == ancestor)
            return true;
    return false;
}

static bool is_running(struct process process)
{
    struct entry entry;
    return process.pid > 0 && read_entry(process.pid, &entry) && !entry.exited &&
           entry.process.start_ticks == process.start_ticks;
}

/* Opened before is_running is asked, a pidfd is sure to name the process that the answer is for. */
static int open_pidfd(struct process process)
{
    return (int)syscall(SYS_pidfd_open, (pid_t)process.pid, 0);
}

void process_await(struct process process)
{
    struct pollfd watch = {.fd = open_pidfd(process), .events = POLLIN};
    while (is_running(process))
        poll(&watch, 1, watch.fd < 0 ? AWAIT_PAUSE_MS : -1);
    if (watch.fd >= 0)
        close(watch.fd);
}

static void send_signal(struct process process, int number)
{
    int pidfd = open_pidfd(process);
    if (is_running(process)) {
        if (pidfd >= 0)
            syscall(SYS_pidfd_send_signal, pidfd, number, NULL, 0);
        else
            kill((pid_t)process.pid, number);
    }
    if (pidfd >= 0)
        close(pidfd);
}

bool processes_kill_children(void)
{
    char name[48];
    struct buffer list = {0};
    snprintf(name, sizeof name, "task/%d/children", getpid());
    bool listed = read_proc(getpid(), name, &list);
    /* A child keeps its pid until we reap it, so these numbers cannot have been reused. */
    char *at = (char *)buffer_text(&list);
    for (long pid = strtol(at, &at, 10); listed && pid > 0; pid = strtol(at, &at, 10))
        kill((pid_t)pid, SIGKILL);
    buffer_close(&list);
    return listed;
}

static census take_census(void)
{
    census all = {0};
    DIR *proc = opendir("/proc");
    if (!proc)
        return all;
    for (const struct dirent *name = readdir(proc); name; name = readdir(proc)) {
        struct entry entry;
        int64_t pid = strtoll(name->d_name, NULL, 10);
        if (pid > 0 && pid != getpid() && read_entry(pid, &entry) && !entry.exited)
            VECTOR_PUSH(&all, entry);
    }
    closedir(proc);
    return all;
}

static bool belongs_to_user(const struct entry *entry, const struct trail *trail)
{
    static const char label[] = "\nUid:";
    if (entry->process.start_ticks < trail->since_ticks)
        return false;
    struct buffer status = {0};
    const char *line =
        read_proc(entry->process.pid, "status", &status) ? strstr(buffer_text(&status), label) : 0;
    bool belongs = line && strtoll(line + strlen(label), NULL, 10) == trail->uid;
    buffer_close(&status);
    return belongs;
}

static bool carries_mark(const struct entry *entry, const char *mark)
{
    struct buffer variables = {0};
    bool found = false;
    if (read_proc(entry->process.pid, "environ", &variables)) {
        const char *text = buffer_text(&variables);
        for (size_t at = 0; !found && at < variables.size; at += strlen(text + at) + 1)
            found = strcmp(text + at, mark) == 0;
    }
    buffer_close(&variables);
    return found;
}

/* Chooses the entry and its descendants; with a trail, the user's processes in their sessions too.
 */
static void choose_family(census *all, size_t first, const struct trail *trail)
{
    VECTOR(size_t) pending = {0};
    all->items[first].chosen = true;
    VECTOR_PUSH(&pending, first);
    while (pending.count) {
        const struct entry *member = &all->items[pending.items[--pending.count]];
        for (size_t i = 0; i < all->count; i++) {
            struct entry *other = &all->items[i];
            if (other->chosen)
                continue;
            other->chosen = other->parent == member->process.pid ||
                            (trail && other->session > 0 && other->session == member->session &&
                             belongs_to_user(other, trail));
            if (other->chosen)
                VECTOR_PUSH(&pending, i);
        }
    }
    free(pending.items);
}

static size_t kill_chosen(const census *all)
{
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++) {
        if (all->items[i].chosen) {
            send_signal(all->items[i].process, SIGKILL);
            count++;
        }
    }
    return count;
}

void processes_kill_descendants(void)
{
    census all = take_census();
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i].parent == getpid())
            choose_family(&all, i, NULL);
    kill_chosen(&all);
    free(all.items);
}

void processes_signal_group(int64_t session, int64_t group, bool eldest_only, int number)
{
    census all = take_census();
    const struct entry *eldest = NULL;
    for (size_t i = 0; i < all.count; i++) {
        const struct entry *one = &all.items[i];
        if (!session || one->session != session || one->group != group)
            continue;
        if (!eldest_only)
            send_signal(one->process, number);
        else if (!eldest || one->process.start_ticks < eldest->process.start_ticks)
            eldest = one;
    }
    if (eldest)
        send_signal(eldest->process, number);
    free(all.items);
}

static bool is_on_trail(const struct entry *entry, const struct trail *trail)
{
    return (entry->process.pid == trail->top.pid &&
            entry->process.start_ticks == trail->top.start_ticks) ||
           (belongs_to_user(entry, trail) && carries_mark(entry, trail->mark));
}

bool processes_sweep(const struct trail *trail)
{
    /* Some may have forked while they were being listed, so only an empty round ends it. */
    for (bool any = false;; any = true) {
        census all = take_census();
        for (size_t i = 0; i < all.count; i++)
            if (!all.items[i].chosen && is_on_trail(&all.items[i], trail))
                choose_family(&all, i, trail);
        size_t killed = kill_chosen(&all);
        for (size_t i = 0; i < all.count; i++)
            if (all.items[i].chosen)
                process_await(all.items[i].process);
        free(all.items);
        if (!killed)
            return any;
    }
}
