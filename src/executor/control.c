#include "executor/control.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "wire/codec.h"

enum { BACKLOG = 16, QUEUED_BYTES_MAX = 32 << 10 };

/* A shim's packet that is no record starts with this byte, which msgpack never uses. Alone it is an
 * offer. */
enum { NOT_A_RECORD = 0xc1 };

/* A socket's address holds 108 bytes, so it goes through a descriptor of its directory. */
static int open_socket(const char *root, struct attempt_id id, bool listens, struct error *error)
{
    struct spool_path path = spool_live_path(root, id, LIVE_SOCKET);
    char *slash = strrchr(path.text, '/');
    *slash = 0;
    int directory = open(path.text, O_PATH | O_DIRECTORY | O_CLOEXEC);
    *slash = '/';
    int result =
        directory < 0 ? -1 : socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d%.64s", directory, slash);
    bool ok = result >= 0;
    if (ok && listens) {
        unlink(path.text);
        /* Linux gives the new file the mode of the socket. */
        ok = fchmod(result, 0600) == 0 &&
             bind(result, (struct sockaddr *)&address, sizeof address) == 0 &&
             listen(result, BACKLOG) == 0;
    } else if (ok) {
        ok = connect(result, (struct sockaddr *)&address, sizeof address) == 0;
    }
    if (!ok) {
        error_set(error, errno == ENOENT || errno == ECONNREFUSED ? ERROR_NOT_FOUND : ERROR_SYSTEM,
                  "cannot %s %s: %s", listens ? "listen on" : "connect to", path.text,
                  strerror(errno));
        if (result >= 0)
            close(result);
    }
    if (directory >= 0)
        close(directory);
    return ok ? result : -1;
}

int control_listen(const char *root, struct attempt_id id, struct error *error)
{
    return open_socket(root, id, true, error);
}

int control_connect(const char *root, struct attempt_id id, struct error *error)
{
    return open_socket(root, id, false, error);
}

int control_accept(int listener)
{
    int peer = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct ucred who;
    socklen_t size = sizeof who;
    if (peer >= 0 &&
        (getsockopt(peer, SOL_SOCKET, SO_PEERCRED, &who, &size) != 0 || who.uid != geteuid())) {
        close(peer);
        return -1;
    }
    return peer;
}

bool control_send_order(int socket, enum order order)
{
    uint8_t byte = (uint8_t)order;
    return send(socket, &byte, 1, MSG_NOSIGNAL) == 1;
}

bool control_send_record(int socket, const struct record *record)
{
    struct buffer packet = {0};
    codec_encode(&packet, &record_schema, record);
    bool sent = send(socket, packet.data, packet.size, MSG_NOSIGNAL) > 0;
    buffer_close(&packet);
    return sent;
}

/* A packet with room for a parcel. */
struct envelope {
    struct msghdr header;
    struct iovec part;
    _Alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(struct parcel))];
};

static void envelope_init(struct envelope *envelope, void *data, size_t size, size_t passed_bytes)
{
    *envelope = (struct envelope){.header = {.msg_iov = &envelope->part,
                                             .msg_iovlen = 1,
                                             .msg_control = envelope->rights,
                                             .msg_controllen = CMSG_LEN(passed_bytes)},
                                  .part = {data, size}};
}

static bool send_with(int socket, void *data, size_t size, struct parcel parcel)
{
    struct envelope envelope;
    size_t passed_bytes = parcel.file < 0 ? sizeof parcel.socket : sizeof parcel;
    envelope_init(&envelope, data, size, passed_bytes);
    struct cmsghdr *rights = CMSG_FIRSTHDR(&envelope.header);
    *rights = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(passed_bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &parcel, passed_bytes);
    return sendmsg(socket, &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

static ssize_t receive_with(int socket, void *data, size_t size, struct parcel *parcel)
{
    struct envelope envelope;
    envelope_init(&envelope, data, size, sizeof *parcel);
    ssize_t got = recvmsg(socket, &envelope.header, MSG_CMSG_CLOEXEC);
    const struct cmsghdr *rights = got > 0 ? CMSG_FIRSTHDR(&envelope.header) : NULL;
    *parcel = (struct parcel){-1, -1};
    if (rights && rights->cmsg_type == SCM_RIGHTS)
        memcpy(parcel, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
    return got;
}

void parcel_close(struct parcel parcel)
{
    if (parcel.socket >= 0)
        close(parcel.socket);
    if (parcel.file >= 0)
        close(parcel.file);
}

bool control_send_task(int socket, struct parcel task)
{
    return send_with(socket, &(uint8_t){ORDER_TASK}, 1, task);
}

bool control_send_offer(int socket)
{
    return send(socket, &(uint8_t){NOT_A_RECORD}, 1, MSG_NOSIGNAL) == 1;
}

int control_open_console(int socket)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) != 0)
        return -1;
    bool sent = send_with(socket, &(uint8_t){ORDER_CONSOLE}, 1, (struct parcel){pair[1], -1});
    close(pair[1]);
    if (!sent)
        close(pair[0]);
    return sent ? pair[0] : -1;
}

bool control_send_caller(int socket, int caller, int64_t rank)
{
    uint8_t packet[1 + sizeof rank] = {NOT_A_RECORD};
    int queued;
    memcpy(packet + 1, &rank, sizeof rank);
    return ioctl(socket, SIOCOUTQ, &queued) == 0 && queued < QUEUED_BYTES_MAX &&
           send_with(socket, packet, sizeof packet, (struct parcel){caller, -1});
}

static enum control_result result_of(ssize_t got)
{
    if (got > 0)
        return CONTROL_RECEIVED;
    /* A peer that exits with packets unread causes one ECONNRESET, ahead of what it had sent. */
    return got < 0 && (errno == EAGAIN || errno == EINTR || errno == ECONNRESET) ? CONTROL_NOTHING
                                                                                 : CONTROL_CLOSED;
}

enum control_result control_receive_order(int socket, enum order *order, struct parcel *parcel)
{
    uint8_t byte = 0;
    enum control_result result = result_of(receive_with(socket, &byte, 1, parcel));
    *order = byte;
    return result;
}

enum control_result control_receive_record(int socket, struct record *record, struct arena *arena,
                                           struct passed_caller *caller)
{
    uint8_t packet[RECORD_BYTES] = {0};
    struct parcel parcel;
    ssize_t got = receive_with(socket, packet, sizeof packet, &parcel);
    caller->socket = parcel.socket;
    memcpy(&caller->rank, packet + 1, sizeof caller->rank);
    if (got <= 0 || caller->socket >= 0)
        return result_of(got);
    if (got == 1 && *packet == NOT_A_RECORD)
        return CONTROL_OFFERED;
    struct arena fresh = {0};
    struct record received;
    struct error ignored;
    if (!codec_decode((struct bytes){packet, (size_t)got}, &record_schema, CODEC_LENIENT, &received,
                      &fresh, &ignored)) {
        arena_close(&fresh);
        return CONTROL_NOTHING;
    }
    arena_close(arena);
    *arena = fresh;
    *record = received;
    return CONTROL_RECEIVED;
}
