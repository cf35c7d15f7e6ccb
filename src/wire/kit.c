#include "wire/kit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/system.h"
#include "wire/codec.h"

enum { BACKLOG = 128 };

/* A socket's address holds 108 bytes, so it goes through a descriptor of its directory. */
static int open_socket(const char *kit, bool listens, struct error *error)
{
    int directory = open(kit, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int type = SOCK_SEQPACKET | SOCK_CLOEXEC | (listens ? SOCK_NONBLOCK : 0);
    int result = directory < 0 ? -1 : socket(AF_UNIX, type, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" KIT_SOCKET, directory);
    bool ok = result >= 0 &&
              (listens ? bind(result, (struct sockaddr *)&address, sizeof address) == 0 &&
                             chmod(address.sun_path, 0666) == 0 && listen(result, BACKLOG) == 0
                       : connect(result, (struct sockaddr *)&address, sizeof address) == 0);
    if (!ok) {
        error_set(error, ERROR_SYSTEM, "cannot %s the job's socket in %.300s: %s",
                  listens ? "make" : "reach", kit, strerror(errno));
        if (result >= 0)
            close(result);
    }
    if (directory >= 0)
        close(directory);
    return ok ? result : -1;
}

int kit_listen(const char *kit, struct error *error)
{
    return open_socket(kit, true, error);
}

/* A failure shows at the other end's next receive, or at ours. */
static void say(int socket, struct message message, const struct schema *schema, const void *body)
{
    struct buffer frame = {0};
    message_encode(&frame, message, schema, body);
    send(socket, frame.data, frame.size, MSG_NOSIGNAL | MSG_DONTWAIT);
    buffer_close(&frame);
}

int kit_ask(const char *kit, int64_t kind, int64_t rank, struct error *error)
{
    int socket = open_socket(kit, false, error);
    if (socket >= 0)
        say(socket, (struct message){.kind = kind}, &stream_request_schema,
            &(struct stream_request){.rank = rank});
    return socket;
}

void kit_answer(int socket, const struct error *refusal)
{
    say(socket,
        (struct message){.kind = MESSAGE_STREAM_END,
                         .code = refusal ? refusal->code : ERROR_NONE,
                         .text = refusal ? refusal->message : ""},
        NULL, NULL);
    close(socket);
}

bool kit_read_assignment(const char *kit, struct assignment *assignment, struct arena *arena,
                         struct error *error)
{
    struct buffer file = {0};
    bool ok =
        file_read(arena_printf(arena, "%s/" KIT_ASSIGNMENT, kit), REPLY_BYTES_MAX, &file, error) &&
        codec_decode(buffer_bytes(&file), &assignment_schema, CODEC_LENIENT, assignment, arena,
                     error);
    buffer_close(&file);
    return ok;
}
