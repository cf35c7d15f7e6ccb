#include "slurm/claims.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "slurm/allocation.h"

/* Where things are on the board: two numbers, two locks, and then a span for each claimable. */
enum { NEXT_STEP = 0, TERMINATED = 8, TURN = 16, PRESENCE = 17, SPAN = 1 << 24 };

static bool lock(int board, int how, short type, off_t start, off_t size)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = size};
    return fcntl(board, how, &range) == 0;
}

static int64_t read_number(int board, off_t at)
{
    int64_t number;
    return pread(board, &number, sizeof number, at) == sizeof number ? number : 0;
}

static bool write_number(int board, off_t at, int64_t number)
{
    return pwrite(board, &number, sizeof number, at) == sizeof number;
}

int board_create(struct error *error)
{
    char path[64];
    int board = memfd_create("steps", MFD_CLOEXEC);
    if (board < 0)
        error_set(error, ERROR_SYSTEM, "cannot keep track of steps: %s", strerror(errno));
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), board);
    setenv(BOARD_VARIABLE, path, true);
    return board;
}

bool board_has_steps(int board)
{
    struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = PRESENCE, .l_len = 1};
    return fcntl(board, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

void board_note_termination(int board)
{
    write_number(board, TERMINATED, read_number(board, NEXT_STEP));
}

int board_join(int64_t *step, struct error *error)
{
    const char *path = getenv(BOARD_VARIABLE);
    int board = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (board < 0) {
        error_set(error, ERROR_REFUSED,
                  "only the job's script, and what it runs on its first "
                  "node, can start a step");
        return -1;
    }
    lock(board, F_OFD_SETLK, F_RDLCK, PRESENCE, 1);
    claims_begin(board);
    *step = read_number(board, NEXT_STEP);
    write_number(board, NEXT_STEP, *step + 1);
    claims_end(board, true);
    return board;
}

bool board_was_terminated(int board, int64_t step)
{
    return step < read_number(board, TERMINATED);
}

void claims_begin(int board)
{
    lock(board, F_OFD_SETLKW, F_WRLCK, TURN, 1);
}

void claims_end(int board, bool keep)
{
    if (!keep)
        lock(board, F_OFD_SETLK, F_UNLCK, SPAN, 0);
    lock(board, F_OFD_SETLK, F_UNLCK, TURN, 1);
}

static off_t span_of(size_t rank, enum claimable what)
{
    return (off_t)(1 + 2 * rank + what) * SPAN;
}

bool claims_take_all(int board, size_t rank, enum claimable what)
{
    return lock(board, F_OFD_SETLK, F_WRLCK, span_of(rank, what), SPAN);
}

bool claims_take(int board, size_t rank, enum claimable what, int64_t count, int64_t total,
                 int64_t *taken)
{
    int64_t got = 0;
    for (int64_t i = 0; got < count && i < total; i++) {
        if (!lock(board, F_OFD_SETLK, F_WRLCK, span_of(rank, what) + i, 1))
            continue;
        if (taken)
            taken[got] = i;
        got++;
    }
    return got == count;
}

void claims_drop_node(int board, size_t rank)
{
    lock(board, F_OFD_SETLK, F_UNLCK, span_of(rank, CLAIM_CPUS), 2 * (off_t)SPAN);
}
