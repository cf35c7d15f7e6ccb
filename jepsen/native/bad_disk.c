/* Preloaded into a replica, between its storage and the C library. It makes writes slow or fail,
 * and kills at a chosen step of a checkpoint or a catch-up. The suite steers it through the shared
 * file $BAD_DISK_CONTROL; disk.py has the same layout. */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <lmdb.h>

#define EXPORTED __attribute__((visibility("default")))
#define NEXT(function) (*(__typeof__(function) *)dlsym(RTLD_NEXT, #function))

enum trap { TRAP_NONE, TRAP_CHECKPOINT, TRAP_COPY };

static struct control {
    _Atomic int32_t sync_delay_ms; /* Lowering it ends a delay that is under way. */
    _Atomic int32_t write_errno, sync_errno;
    _Atomic int32_t trap;       /* Back to TRAP_NONE once it has sprung. */
    _Atomic int32_t trap_steps; /* The writes, syncs and commits to let pass first. */
    _Atomic int32_t victim;     /* The process to kill; 0 for this one. */
} * control;

static _Thread_local bool is_in_trap;

__attribute__((constructor)) static void map_control(void)
{
    const char *path = getenv("BAD_DISK_CONTROL");
    int file = path ? open(path, O_RDWR) : -1;
    control = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (control == MAP_FAILED)
        err(2, "cannot map $BAD_DISK_CONTROL");
    close(file);
}

/* A checkpoint is one transaction, so its commit is its last step. A copy is several. */
static void take_step(bool is_last)
{
    if (is_in_trap && control->trap && (control->trap_steps-- <= 0 || is_last)) {
        pid_t victim = control->victim ? control->victim : getpid();
        control->trap = TRAP_NONE;
        kill(victim, SIGKILL);
    }
    is_in_trap &= !is_last;
}

static bool fails_with(int number)
{
    take_step(false);
    if (number)
        errno = number;
    return number;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
EXPORTED ssize_t pwrite(int file, const void *data, size_t size, off_t offset)
{
    /* A direct write would reach the image, and outlast a power cut with no sync. The page cache
     * stands in for the cache of a real drive. */
    (void)fcntl(file, F_SETFL, fcntl(file, F_GETFL) & ~O_DIRECT);
    return fails_with(control->write_errno) ? -1 : NEXT(pwrite)(file, data, size, offset);
}

/* libuv writes to sockets with this too, but only LMDB's files can seek. */
EXPORTED ssize_t writev(int file, const struct iovec *parts, int count)
{
    if ((is_in_trap || control->write_errno) && lseek(file, 0, SEEK_CUR) >= 0 &&
        fails_with(control->write_errno))
        return -1;
    return NEXT(writev)(file, parts, count);
}

EXPORTED int fdatasync(int file)
{
    enum { SLICE_MS = 10 };
    for (int waited_ms = 0; waited_ms < control->sync_delay_ms; waited_ms += SLICE_MS)
        usleep(SLICE_MS * 1000);
    return fails_with(control->sync_errno) ? -1 : NEXT(fdatasync)(file);
}

/* storage/layout.c writes this key in each checkpoint, and empties a table only for a copy. */
EXPORTED int mdb_cursor_put(MDB_cursor *cursor, MDB_val *key, MDB_val *value, unsigned flags)
{
    static const char name[] = "checkpoint";
    is_in_trap |= control->trap == TRAP_CHECKPOINT && key->mv_size == strlen(name) &&
                  memcmp(key->mv_data, name, key->mv_size) == 0;
    return NEXT(mdb_cursor_put)(cursor, key, value, flags);
}

EXPORTED int mdb_drop(MDB_txn *transaction, MDB_dbi table, int delete)
{
    is_in_trap |= control->trap == TRAP_COPY;
    return NEXT(mdb_drop)(transaction, table, delete);
}

EXPORTED int mdb_txn_commit(MDB_txn *transaction)
{
    int status = NEXT(mdb_txn_commit)(transaction);
    take_step(control->trap != TRAP_COPY);
    return status;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
