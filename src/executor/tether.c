#include "executor/tether.h"

#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { LAST_BYTES_MAX = (1 << 20) + (64 << 10) }; /* The largest pipe, and a usual one. */

void watched_set(struct watched *watched, int epoll, uint32_t events, void *owner)
{
    /* One that is wanted for nothing leaves the set, where a hang-up would be reported for ever. */
    int change = !events ? EPOLL_CTL_DEL : watched->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    struct epoll_event event = {.events = events, .data.ptr = owner};
    if (watched->descriptor >= 0 && events != watched->events &&
        epoll_ctl(epoll, change, watched->descriptor, &event) == 0)
        watched->events = events;
}

void watched_close(struct watched *watched, int epoll)
{
    watched_set(watched, epoll, 0, NULL);
    if (watched->descriptor >= 0)
        close(watched->descriptor);
    *watched = (struct watched){.descriptor = -1};
}

void tether_init(struct tether *tether, int epoll)
{
    *tether = (struct tether){.epoll = epoll, .terminal = -1};
    for (enum console_lane lane = 0; lane < LANES; lane++)
        tether->ends[lane].descriptor = -1;
}

void tether_close(struct tether *tether)
{
    for (enum console_lane lane = 0; lane < LANES; lane++) {
        watched_close(&tether->ends[lane], tether->epoll);
        buffer_close(&tether->out[lane].data);
    }
    buffer_close(&tether->in.data);
    if (tether->terminal >= 0)
        close(tether->terminal);
    tether->terminal = -1;
}

static bool open_terminal(struct tether *tether, int streams[LANES])
{
    int *master = &tether->ends[LANE_IN].descriptor;
    struct termios modes;
    if (openpty(master, &tether->terminal, NULL, NULL, NULL) != 0 ||
        tcgetattr(tether->terminal, &modes) != 0)
        return false;
    modes.c_iflag |= IUTF8;
    tcsetattr(tether->terminal, TCSANOW, &modes);
    fcntl(*master, F_SETFD, FD_CLOEXEC);
    fcntl(tether->terminal, F_SETFD, FD_CLOEXEC);
    tether->ends[LANE_OUT].descriptor = fcntl(*master, F_DUPFD_CLOEXEC, 0);
    bool ok = tether->ends[LANE_OUT].descriptor >= 0;
    for (enum console_lane lane = 0; ok && lane < LANES; lane++) {
        streams[lane] = fcntl(tether->terminal, F_DUPFD_CLOEXEC, 0);
        ok = streams[lane] >= 0;
    }
    return ok;
}

static bool open_pipes(struct tether *tether, int streams[LANES])
{
    for (enum console_lane lane = 0; lane < LANES; lane++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0)
            return false;
        streams[lane] = ends[lane != LANE_IN];
        tether->ends[lane].descriptor = ends[lane == LANE_IN];
    }
    return true;
}

bool tether_open(struct tether *tether, bool terminal, int streams[LANES], struct error *error)
{
    streams[LANE_IN] = streams[LANE_OUT] = streams[LANE_ERR] = -1;
    if (!(terminal ? open_terminal(tether, streams) : open_pipes(tether, streams)))
        return FAIL(error, ERROR_SYSTEM, "cannot create a %s: %s", terminal ? "terminal" : "pipe",
                    strerror(errno));
    for (enum console_lane lane = 0; lane < LANES; lane++)
        if (tether->ends[lane].descriptor >= 0)
            fcntl(tether->ends[lane].descriptor, F_SETFL, O_NONBLOCK);
    return true;
}

void tether_resize(struct tether *tether, int64_t rows, int64_t columns)
{
    if (tether->terminal < 0 || min_i64(rows, columns) <= 0 ||
        max_i64(rows, columns) > UINT16_MAX || (rows == tether->rows && columns == tether->columns))
        return;
    tether->rows = rows;
    tether->columns = columns;
    ioctl(tether->terminal, TIOCSWINSZ,
          &(struct winsize){.ws_row = (uint16_t)rows, .ws_col = (uint16_t)columns});
}

pid_t tether_foreground(const struct tether *tether)
{
    pid_t group = tether->terminal < 0 ? 0 : tcgetpgrp(tether->ends[LANE_IN].descriptor);
    return group > 1 ? group : 0;
}

void tether_write(struct tether *tether)
{
    struct buffer *data = &tether->in.data;
    struct watched *end = &tether->ends[LANE_IN];
    ssize_t put = data->size ? write(end->descriptor, data->data, data->size) : 0;
    if (put > 0)
        buffer_consume(data, (size_t)put);
    else if (put < 0 && errno != EAGAIN)
        data->size = 0;
    if (tether->in.closed && !data->size && tether->terminal < 0)
        watched_close(end, tether->epoll);
}

static size_t room_in(const struct tether *tether, enum console_lane lane)
{
    return outbox_room(&tether->out[lane],
                       tether->terminal < 0 ? CONSOLE_WINDOW_BYTES : CONSOLE_TERMINAL_WINDOW_BYTES);
}

bool tether_is_full(const struct tether *tether, enum console_lane lane)
{
    return !room_in(tether, lane);
}

struct bytes tether_read(struct tether *tether, enum console_lane lane, bool exited)
{
    struct watched *end = &tether->ends[lane];
    struct buffer *data = &tether->out[lane].data;
    size_t room = exited ? CONSOLE_PIECE_BYTES_MAX : room_in(tether, lane);
    if (end->descriptor < 0 || !room)
        return (struct bytes){0};
    uint8_t *piece = buffer_reserve(data, room);
    ssize_t got = read(end->descriptor, piece, room);
    if (got > 0 && exited)
        tether->last_bytes += got;
    if (got == 0 || (got < 0 && (exited || errno != EAGAIN)) || tether->last_bytes > LAST_BYTES_MAX)
        watched_close(end, tether->epoll);
    size_t size = (size_t)max_i64(got, 0);
    data->size += size;
    return (struct bytes){piece, size};
}

void tether_watch(struct tether *tether, void *owner)
{
    watched_set(&tether->ends[LANE_IN], tether->epoll, tether->in.data.size ? EPOLLOUT : 0, owner);
    for (enum console_lane lane = LANE_OUT; lane < LANES; lane++)
        watched_set(&tether->ends[lane], tether->epoll, room_in(tether, lane) ? EPOLLIN : 0, owner);
}
