#include "executor/scribe_process.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/units.h"
#include "executor/output.h"

enum { SOCKET_FD = 3, LIFELINE_FD = 4, RETRY_PAUSE_S = 1 };

static void tell(const struct error *trouble)
{
    static bool told;
    if (!told)
        send(SOCKET_FD, trouble->message, strlen(trouble->message), MSG_NOSIGNAL);
    told = true;
}

/* Reports the failure in errno. If time may cure it, pauses and returns true. */
static bool is_worth_retrying(const char *path)
{
    struct error trouble;
    bool is_full = errno == ENOSPC || errno == EDQUOT;
    error_set(&trouble, ERROR_SYSTEM, "cannot write %.700s: %s%s", path, strerror(errno),
              is_full ? "; waiting for room" : "");
    tell(&trouble);
    if (is_full)
        sleep(RETRY_PAUSE_S);
    return is_full;
}

static int open_file(char *path, bool truncates)
{
    const int flags = O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | (truncates ? O_TRUNC : 0);
    int file = open(path, flags, 0666);
    if (file >= 0 || errno != ENOENT)
        return file;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        bool exists = access(path, F_OK) == 0 || mkdir(path, 0777) == 0 || errno == EEXIST;
        *slash = '/';
        if (!exists)
            return -1;
    }
    return open(path, flags, 0666);
}

/* A scribe outlives the job's cgroups, so those do not count its pages. */
static bool is_in_memory(int file)
{
    struct stat status;
    struct statfs system;
    return fstat(file, &status) == 0 && S_ISREG(status.st_mode) && fstatfs(file, &system) == 0 &&
           (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC);
}

static bool copy(char *path, int64_t memory_mib, bool truncates)
{
    static uint8_t piece[OUTPUT_READ_BYTES_MAX];
    int file;
    while ((file = open_file(path, truncates)) < 0)
        if (!is_worth_retrying(path))
            return false;
    int64_t room = memory_mib && is_in_memory(file) ? memory_mib << 20 : INT64_MAX;
    for (ssize_t got; (got = read(SOCKET_FD, piece, sizeof piece)) > 0;) {
        room -= got;
        if (room < 0) {
            struct error trouble;
            error_set(&trouble, ERROR_REFUSED,
                      "stopped writing %.700s, which is held in memory, at the job's limit of %s",
                      path, show_memory(memory_mib).text);
            tell(&trouble);
            return false;
        }
        for (ssize_t done = 0; done < got;) {
            ssize_t put = write(file, piece + done, (size_t)(got - done));
            if (put < 0 && !is_worth_retrying(path))
                return false;
            done += max_i64(put, 0);
        }
    }
    /* A network file system reports a failed write only here. */
    return close(file) == 0 || is_worth_retrying(path);
}

static bool keep_only(int socket, int lifeline)
{
    socket = fcntl(socket, F_DUPFD, LIFELINE_FD + 1);
    lifeline = fcntl(lifeline, F_DUPFD, LIFELINE_FD + 1);
    if (dup2(socket, SOCKET_FD) < 0 || dup2(lifeline, LIFELINE_FD) < 0)
        return false;
    closefrom(LIFELINE_FD + 1);
    return true;
}

int scribe_process_main(int socket, int lifeline, const struct scribe_file *file)
{
    prctl(PR_SET_NAME, "allot-scribe");
    /* Only SIGKILL is sure to end a wait for a file server. */
    if (!keep_only(socket, lifeline) || fcntl(LIFELINE_FD, F_SETOWN, getpid()) != 0 ||
        fcntl(LIFELINE_FD, F_SETSIG, SIGKILL) != 0 ||
        fcntl(LIFELINE_FD, F_SETFL, O_ASYNC | O_NONBLOCK) != 0 ||
        read(LIFELINE_FD, &(char){0}, 1) == 0)
        return 1;
    struct error trouble;
    if (!account_become(file->account, &trouble)) {
        tell(&trouble);
        return 1;
    }
    umask(file->umask);
    /* Without its directory the job fails, and says why. */
    return (*file->path != '/' && chdir(file->directory) != 0) ||
           !copy(must_copy_text(file->path), file->memory_mib, file->truncates);
}
