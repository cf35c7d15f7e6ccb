#include "tests/unit/client/mock.h"

#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <openssl/ssl.h>

#include "wire/codec.h"
#include "wire/views.h"

static const struct digest secret = {{1}}, other_secret = {{2}};

struct connection {
    struct mock *mock;
    SSL *session;
    struct message held;
    int pings_wanted;
    bool silent;
};

static bool read_exactly(SSL *session, void *data, size_t size)
{
    for (size_t at = 0, got; at < size; at += got)
        if (!SSL_read_ex(session, (char *)data + at, size - at, &got))
            return false;
    return true;
}

static void send_frame(SSL *session, struct bytes frame)
{
    uint32_t header = htonl((uint32_t)frame.size);
    SSL_write(session, &header, sizeof header);
    SSL_write(session, frame.data, (int)frame.size);
}

static void send_message(SSL *session, struct message message, const struct schema *schema,
                         const void *body)
{
    struct buffer frame = {0};
    message_encode(&frame, message, schema, body);
    send_frame(session, buffer_bytes(&frame));
    buffer_close(&frame);
}

static void send_code(SSL *session, int64_t call, enum error_code code, const char *text)
{
    send_message(session,
                 (struct message){.kind = MESSAGE_REPLY, .call = call, .code = code, .text = text},
                 NULL, NULL);
}

static void answer(SSL *session, const struct message *request)
{
    struct message reply = {.kind = MESSAGE_REPLY, .call = request->call};
    struct job_view job = {.id = MOCK_JOB, .state = JOB_FAILED, .exit_code = MOCK_EXIT_CODE};
    if (request->kind == QUERY_JOB)
        send_message(session, reply, &job_view_schema, &job);
    else
        send_message(session, reply, &receipt_schema, &(struct receipt){.id = MOCK_JOB});
}

/* False closes the connection. */
static bool take(struct connection *connection, const struct message *request)
{
    struct mock *mock = connection->mock;
    SSL *session = connection->session;
    if (connection->silent)
        return true;
    if (request->kind == MESSAGE_PING) {
        send_code(session, request->call, ERROR_NONE, "");
        if (connection->pings_wanted && --connection->pings_wanted == 0)
            answer(session, &connection->held);
        return true;
    }
    size_t turn = mock->n_requests, last = strlen(mock->script) - 1;
    if (turn < MOCK_REQUESTS_MAX) {
        mock->copies[turn] = request->copies;
        mock->refusals[turn] = request->refusal;
        snprintf(mock->request_ids[turn], sizeof mock->request_ids[turn], "%s",
                 request->request_id);
    }
    mock->n_requests++;
    switch (mock->script[turn < last ? turn : last]) {
    case 'a':
        answer(session, request);
        break;
    case 'R':
        send_message(session, (struct message){.kind = MESSAGE_RESET}, NULL, NULL);
        /* Falls through. */
    case 'r':
        send_code(session, request->call, ERROR_REFUSED, "against the rules");
        break;
    case 'b':
        send_code(session, request->call, ERROR_BUSY, "busy");
        break;
    case 'o':
        send_message(session,
                     (struct message){MESSAGE_REPLY, request->call, .code = ERROR_OUTDATED,
                                      .refusal = MOCK_REFUSAL},
                     NULL, NULL);
        break;
    case 'u':
        send_code(session, request->call, ERROR_UNAVAILABLE, "no leader");
        break;
    case 'p':
        connection->held = *request;
        connection->pings_wanted = 2;
        break;
    case 's':
        connection->silent = true;
        break;
    case 'x':
        send_frame(session, bytes_of_text("\xc1"));
        break;
    case 'c':
        return false;
    default:
        break;
    }
    return true;
}

static void converse(struct mock *mock, SSL *session)
{
    struct connection connection = {.mock = mock, .session = session};
    struct arena arena = {0};
    for (uint32_t header; read_exactly(session, &header, sizeof header);) {
        size_t size = ntohl(header);
        uint8_t *frame = arena_alloc(&arena, size);
        struct message message;
        struct error error;
        if (!read_exactly(session, frame, size))
            break;
        ALLOT_ASSERT(codec_decode((struct bytes){frame, size}, &message_schema, CODEC_STRICT,
                                  &message, &arena, &error));
        if (!take(&connection, &message))
            break;
    }
    arena_close(&arena);
}

/* One connection at a time, as a client has only one to each replica. */
static void *serve(void *context)
{
    struct mock *mock = context;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (int socket; (socket = accept(mock->listener, NULL, NULL)) >= 0; close(socket)) {
        SSL *session = tls_accept(mock->tls);
        SSL_set_fd(session, socket);
        if (SSL_do_handshake(session) == 1 && strcmp(mock->script, "curt") != 0)
            converse(mock, session);
        SSL_free(session);
    }
    return NULL;
}

void mock_start(struct mock *mock, const char *script)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct error error;
    *mock = (struct mock){.script = script, .listener = socket(AF_INET, SOCK_STREAM, 0)};
    ALLOT_ASSERT(bind(mock->listener, (struct sockaddr *)&address, sizeof address) == 0);
    getsockname(mock->listener, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    snprintf(mock->address, sizeof mock->address, "127.0.0.1:%d", ntohs(address.sin_port));
    if (strcmp(script, "dead") == 0)
        return;
    ALLOT_ASSERT(listen(mock->listener, SOMAXCONN) == 0);
    if (strcmp(script, "stalled") == 0)
        return;
    mock->tls = tls_open(strcmp(script, "foreign") == 0 ? &other_secret : &secret, &error);
    ALLOT_ASSERT(mock->tls && pthread_create(&mock->thread, NULL, serve, mock) == 0);
}

void mock_stop(struct mock *mock)
{
    shutdown(mock->listener, SHUT_RDWR);
    if (mock->tls)
        pthread_join(mock->thread, NULL);
    tls_close(mock->tls);
    close(mock->listener);
}

struct client_config mock_config(const struct mock *mocks, size_t count, struct arena *arena)
{
    struct principal user = {IDENTITY_USER, "one", .nonce = 1};
    struct credential credential = credential_derive(&secret, &user);
    char *key = arena_alloc(arena, DIGEST_HEX_SIZE);
    hex_encode(credential.key.bytes, DIGEST_BYTES, key);
    const char **addresses = ARENA_NEW(arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        addresses[i] = mocks[i].address;
    return (struct client_config){.replicas = addresses,
                                  .n_replicas = count,
                                  .identity = arena_copy_text(arena, principal_format(&user).text),
                                  .key = key};
}
