/* allot-slow-sync: runs a command, and everything that it starts, as if on a slower disk.
 *
 * A seccomp filter stops each system call that may make data durable, and a helper lets it go on
 * after the delay. Unlike a preloaded library this also catches Go programs, and unlike a tracer it
 * leaves all other calls alone. The calls are those of this program's own architecture. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "base/log.h"
#include "base/units.h"

enum { HELD_MAX = 1024, SECOND_NS = 1000000000 };

/* A ring. All are held equally long, so the oldest is always due first. */
struct held {
    struct {
        uint64_t id;
        int64_t due_ns;
    } calls[HELD_MAX];
    size_t first, count;
};

#define STOP_AT(call)                                                                              \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),                                               \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)

/* Returns the descriptor on which stopped calls arrive, or -1. */
static int install_filter(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        STOP_AT(SYS_fsync),
        STOP_AT(SYS_fdatasync),
        STOP_AT(SYS_msync),
        STOP_AT(SYS_syncfs),
        STOP_AT(SYS_pwrite64),
        STOP_AT(SYS_pwritev),
        STOP_AT(SYS_pwritev2),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {COUNT_OF(rules), rules};
    if (geteuid() && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return -1;
    /* Without the second flag, a signal such as Go's for preemption would restart the delay.
     * Without the third, some kernels would slow the command with a guard against speculation. */
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV |
                            SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                        &program);
}

/* A file whose flags cannot be read counts, so that no sync goes free. */
static bool is_opened_to_sync(uint32_t thread, int file)
{
    char path[64], text[64] = "";
    snprintf(path, sizeof path, "/proc/%u/fdinfo/%d", thread, file);
    int info = open(path, O_RDONLY | O_CLOEXEC);
    if (info < 0)
        return true;
    const char *flags = read(info, text, sizeof text - 1) > 0 ? strstr(text, "flags:") : NULL;
    close(info);
    return !flags || strtol(flags + strlen("flags:"), NULL, 8) & O_DSYNC;
}

/* LMDB ends a commit by writing to a descriptor that it opened with O_DSYNC. */
static bool is_sync(const struct seccomp_notif *call)
{
    int number = call->data.nr;
    if (number == SYS_pwritev2 && call->data.args[5] & (RWF_DSYNC | RWF_SYNC))
        return true;
    if (number == SYS_pwrite64 || number == SYS_pwritev || number == SYS_pwritev2)
        return is_opened_to_sync(call->pid, (int)call->data.args[0]);
    return true;
}

static int64_t now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND_NS + time.tv_nsec;
}

/* It fails only if the caller has been killed. */
static void release(int listener, uint64_t id)
{
    struct seccomp_notif_resp response = {.id = id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

static void receive(int listener, struct held *held, int64_t delay_ms)
{
    struct seccomp_notif call = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
        return;
    if (!is_sync(&call)) {
        release(listener, call.id);
        return;
    }
    size_t last = (held->first + held->count++) % HELD_MAX;
    held->calls[last].id = call.id;
    held->calls[last].due_ns = now_ns() + delay_ms * MILLION;
}

static _Noreturn void serve(int listener, int64_t delay_ms)
{
    static struct held held;
    for (;;) {
        int64_t left_ns = held.count ? held.calls[held.first].due_ns - now_ns() : SECOND_NS;
        struct timespec timeout = {left_ns / SECOND_NS, left_ns % SECOND_NS};
        struct pollfd arrivals = {listener, held.count < HELD_MAX ? POLLIN : 0, 0};
        if (left_ns <= 0) {
            release(listener, held.calls[held.first].id);
            held.first = (held.first + 1) % HELD_MAX;
            held.count--;
        } else if (ppoll(&arrivals, 1, &timeout, NULL) > 0 && arrivals.revents & POLLIN) {
            receive(listener, &held, delay_ms);
        }
    }
}

int main(int argc, char **argv)
{
    struct error error;
    int64_t delay_ms;
    if (argc < 3 || !parse_integer(argv[1], 0, SECOND_MS, &delay_ms, &error)) {
        fputs("usage: allot-slow-sync MS COMMAND...\n"
              "Adds up to 1000 ms to every sync. What outlives the command can no longer sync.\n",
              stderr);
        return 2;
    }
    int listener = install_filter();
    if (listener < 0)
        log_fatal("cannot filter system calls, which needs Linux 5.19: %s", strerror(errno));

    pid_t command = getpid(), helper = fork();
    if (helper < 0)
        log_fatal("cannot fork: %s", strerror(errno));
    if (helper == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != command)
            return 1;
        signal(SIGINT, SIG_IGN); /* The command may have to sync as it stops. */
        serve(listener, delay_ms);
    }
    close(listener);
    execvp(argv[2], argv + 2);
    log_fatal("cannot run %s: %s", argv[2], strerror(errno));
}
