#include "tests/unit/executor/rig.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/system.h"
#include "wire/codec.h"

enum { PATIENCE_MS = 60000, TICK_MS = 5, FILE_BYTES_MAX = 1 << 20 };

struct rig_peer {
    struct rig_replica *replica;
    struct channel *channel;
    struct rig_stream *stream;
};

static void send_to(struct rig_peer *peer, struct message message, const struct schema *schema,
                    const void *body)
{
    struct buffer frame = {0};
    message_encode(&frame, message, schema, body);
    channel_send(peer->channel, buffer_bytes(&frame));
    buffer_close(&frame);
}

static void decode(struct rig *rig, struct bytes bytes, const struct schema *schema, void *object)
{
    struct error error;
    if (!codec_decode(bytes, schema, CODEC_STRICT, object, &rig->arena, &error))
        fail_msg("%s", error.message);
}

static void ask_for_stream(struct rig *rig, const struct rig_stream *stream)
{
    send_to(rig->session, (struct message){.kind = MESSAGE_STREAM_DIAL}, &stream_dial_schema,
            &(struct stream_dial){stream - rig->streams + 1, rig->replicas[0].port.address,
                                  stream->request});
}

static void welcome(struct rig *rig, struct rig_peer *peer, const struct message *hello)
{
    decode(rig, hello->body, &node_join_schema, &rig->join);
    rig->session = peer;
    for (size_t job = 0; job < RIG_JOBS_MAX; job++)
        if (rig->assigned[job].job)
            rig_assign(rig, &rig->assigned[job]);
    send_to(peer, (struct message){.kind = MESSAGE_REPLY, .call = hello->call}, &welcome_schema,
            &(struct welcome){.index = rig->index, .heartbeat_ms = rig->heartbeat_ms});
    rig->welcomes++;
    /* On a busy machine the executor may take a mock for stalled, and miss what it was sent. */
    for (size_t i = 0; i < rig->n_streams; i++)
        if (!rig->streams[i].attached)
            ask_for_stream(rig, &rig->streams[i]);
}

static void take_reports(struct rig *rig, struct bytes body)
{
    struct node_report batch;
    decode(rig, body, &node_report_schema, &batch);
    for (size_t i = 0; i < batch.n_reports; i++) {
        const struct report *report = &batch.reports[i];
        assert_in_range(report->job, 1, RIG_JOBS_MAX - 1);
        rig->reports[report->job] = *report;
    }
}

static void take_stream_message(struct rig *rig, struct rig_stream *stream,
                                const struct message *message)
{
    assert_false(stream->ended);
    if (message->kind == MESSAGE_STREAM_END) {
        stream->ended = true;
        error_set(&stream->end, (enum error_code)message->code, "%s", message->text);
        return;
    }
    struct stream_data piece;
    assert_int_equal(message->kind, MESSAGE_STREAM_DATA);
    decode(rig, message->body, &stream_data_schema, &piece);
    buffer_add(piece.is_stderr ? &stream->err : &stream->out, piece.data.data, piece.data.size);
    if (stream->last_tag != 1 + piece.is_stderr)
        buffer_add_text(&stream->both, piece.is_stderr ? "[err]" : "[out]");
    stream->last_tag = 1 + piece.is_stderr;
    buffer_add(&stream->both, piece.data.data, piece.data.size);
    stream->cursor = piece.cursor;
}

static void attach(struct rig *rig, struct rig_peer *peer, struct bytes body)
{
    struct stream_dial dial;
    decode(rig, body, &stream_dial_schema, &dial);
    assert_in_range(dial.token, 1, rig->n_streams);
    if (rig->streams[dial.token - 1].attached) {
        channel_close(peer->channel);
        peer->channel = NULL;
        return;
    }
    peer->stream = &rig->streams[dial.token - 1];
    peer->stream->attached = true;
    peer->stream->channel = peer->channel;
    channel_pause(peer->channel, peer->stream->starts_paused);
}

static void on_frame(void *context, struct channel *channel, struct bytes frame)
{
    (void)channel;
    struct rig_peer *peer = context;
    struct rig *rig = peer->replica->rig;
    struct message message;
    decode(rig, frame, &message_schema, &message);
    struct message reply = {.kind = MESSAGE_REPLY, .call = message.call};
    peer->replica->hellos += message.kind == MESSAGE_HELLO;
    if (peer->replica->stalled)
        return;
    if (peer->stream) {
        take_stream_message(rig, peer->stream, &message);
    } else if (message.kind == MESSAGE_STREAM_ATTACH) {
        attach(rig, peer, message.body);
    } else if (message.kind == rig->refused_kind && rig->refusals > 0) {
        rig->refusals--;
        reply.code = rig->refusal;
        reply.text = "the mock says no";
        send_to(peer, reply, NULL, NULL);
    } else if (message.kind == MESSAGE_HELLO) {
        welcome(rig, peer, &message);
    } else {
        if (message.kind == COMMAND_NODE_REPORT)
            take_reports(rig, message.body);
        rig->heartbeats += message.kind == MESSAGE_HEARTBEAT;
        send_to(peer, reply, NULL, NULL);
    }
}

static void on_closed(void *context, struct channel *channel, const struct error *why)
{
    (void)channel, (void)why;
    struct rig_peer *peer = context;
    peer->channel = NULL;
    if (peer->replica->rig->session == peer)
        peer->replica->rig->session = NULL;
}

static void on_accepted(void *context, struct channel *channel)
{
    static const struct channel_hooks hooks = {.frame = on_frame, .closed = on_closed};
    struct rig_replica *replica = context;
    struct rig_peer *peer = ARENA_NEW(&replica->rig->arena, struct rig_peer, 1);
    *peer = (struct rig_peer){.replica = replica, .channel = channel};
    VECTOR_PUSH(&replica->rig->peers, peer);
    channel_adopt(channel, &hooks, peer, REQUEST_BYTES_MAX);
}

static void on_tick(uv_timer_t *timer)
{
    (void)timer;
}

int rig_setup(void **state)
{
    signal(SIGPIPE, SIG_IGN);
    struct rig *rig = *state = must_alloc(sizeof *rig);
    rig->directory = scratch_make();
    rig->spool = scratch_join(&rig->directory, "spool");
    rig->heartbeat_ms = 5000;
    assert_int_equal(chmod(rig->directory.text, 0755), 0);
    assert_int_equal(uv_loop_init(&rig->loop), 0);
    uv_timer_init(&rig->loop, &rig->tick);
    uv_timer_start(&rig->tick, on_tick, TICK_MS, TICK_MS);

    struct digest secret;
    struct error error;
    random_fill(&secret, sizeof secret);
    rig->network = network_open(&rig->loop, &secret, &error);
    assert_non_null(rig->network);
    const char **addresses = ARENA_NEW(&rig->arena, const char *, RIG_REPLICAS);
    for (size_t i = 0; i < RIG_REPLICAS; i++) {
        struct rig_replica *replica = &rig->replicas[i];
        *replica = (struct rig_replica){.rig = rig, .port = scratch_port()};
        addresses[i] = replica->port.address;
        replica->listener = listener_open(rig->network, addresses[i], on_accepted, replica, &error);
        assert_non_null(replica->listener);
    }

    struct principal node = {IDENTITY_NODE, "n1", .nonce = 7};
    char key[DIGEST_HEX_SIZE];
    struct credential credential = credential_derive(&secret, &node);
    hex_encode(credential.key.bytes, DIGEST_BYTES, key);
    rig->config = (struct executor_config){
        .replicas = addresses,
        .n_replicas = RIG_REPLICAS,
        .identity = arena_copy_text(&rig->arena, principal_format(&node).text),
        .key = arena_copy_text(&rig->arena, key),
        .spool = rig->spool.text,
        .host = "127.0.0.1",
        .gpus = 8,
        .pretend_gpus = true,
        .allow_root = true,
    };
    return 0;
}

int rig_teardown(void **state)
{
    struct rig *rig = *state;
    if (rig->executor)
        rig_stop(rig, SIGTERM);
    assert_int_equal(rig_run(rig, "--kill-jobs"), 0);

    for (size_t i = 0; i < rig->peers.count; i++)
        channel_close(rig->peers.items[i]->channel);
    for (size_t i = 0; i < RIG_REPLICAS; i++) {
        listener_close(rig->replicas[i].listener);
        close(rig->replicas[i].port.holder);
    }
    for (size_t i = 0; i < rig->n_streams; i++) {
        buffer_close(&rig->streams[i].out);
        buffer_close(&rig->streams[i].err);
        buffer_close(&rig->streams[i].both);
    }
    network_close(rig->network);
    uv_close((uv_handle_t *)&rig->tick, NULL);
    uv_run(&rig->loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&rig->loop), 0);
    scratch_remove(&rig->directory);
    free(rig->peers.items);
    arena_close(&rig->arena);
    free(rig);
    return 0;
}

int64_t rig_deadline(void)
{
    return monotonic_ms() + PATIENCE_MS;
}

void rig_turn(struct rig *rig, int64_t deadline_ms, const char *what)
{
    if (monotonic_ms() > deadline_ms)
        fail_msg("waited in vain for %s; the executor's log:\n%s", what, rig_read(rig, "log"));
    uv_run(&rig->loop, UV_RUN_ONCE);
}

static pid_t spawn(struct rig *rig, const char *flag)
{
    struct scratch_path config = scratch_join(&rig->directory, "executor.yaml");
    struct scratch_path log = scratch_join(&rig->directory, "log");
    struct error error;
    assert_true(config_save(config.text, &executor_config_schema, &rig->config, &error));
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        /* The descriptor and the variable are left for the executor to keep from its jobs. */
        dup2(open(log.text, O_WRONLY | O_CREAT | O_APPEND, 0600), STDERR_FILENO);
        setenv("EXECUTORS_OWN", "secret", 1);
        execl(EXECUTOR_PATH, EXECUTOR_PATH, "--config", config.text, flag, NULL);
        _exit(127);
    }
    return pid;
}

void rig_spawn(struct rig *rig)
{
    assert_int_equal(rig->executor, 0);
    rig->executor = spawn(rig, NULL);
}

void rig_start(struct rig *rig)
{
    rig_spawn(rig);
    RIG_AWAIT(rig, rig->session);
}

void rig_stop(struct rig *rig, int signal)
{
    int status;
    pid_t pid = rig->executor;
    rig->executor = 0;
    kill(pid, signal);
    RIG_AWAIT(rig, waitpid(pid, &status, WNOHANG) == pid);
    if (signal == SIGTERM && status != 0)
        fail_msg("the executor ended with status %#x:\n%s", status, rig_read(rig, "log"));
    RIG_AWAIT(rig, !rig->session);
}

int rig_run(struct rig *rig, const char *flag)
{
    int status;
    pid_t pid = spawn(rig, flag);
    RIG_AWAIT(rig, waitpid(pid, &status, WNOHANG) == pid);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

void rig_command(struct rig *rig, struct assignment *assignment, const char *const *arguments)
{
    size_t count = 0;
    while (arguments[count])
        count++;
    assignment->launch.arguments = arena_copy(&rig->arena, arguments, count * sizeof *arguments);
    assignment->launch.n_arguments = count;
}

struct assignment *rig_job(struct rig *rig, int64_t job, const char *command)
{
    static const char environment[] = "PATH=/usr/bin:/bin";
    assert_in_range(job, 1, RIG_JOBS_MAX - 1);
    struct assignment *assignment = &rig->assigned[job];
    *assignment = (struct assignment){
        .job = job,
        .attempt = 1,
        .nodes = 1,
        .grace_ms = HOUR_MS,
        .master_host = "127.0.0.1",
        .user = "alice",
        .unix_user = arena_printf(&rig->arena, "%u", geteuid()),
        .launch.directory = rig->directory.text,
        .environment = {(const uint8_t *)environment, sizeof environment},
    };
    rig_command(rig, assignment, (const char *[]){"sh", "-c", command, NULL});
    return assignment;
}

void rig_send(struct rig *rig, int64_t kind, const struct schema *schema, const void *body)
{
    RIG_AWAIT(rig, rig->session);
    send_to(rig->session, (struct message){.kind = kind}, schema, body);
}

void rig_assign(struct rig *rig, struct assignment *assignment)
{
    assignment->index = ++rig->index;
    rig_send(rig, MESSAGE_ASSIGN, &assignment_schema, assignment);
}

void rig_release(struct rig *rig, int64_t job)
{
    rig->assigned[job].job = 0;
    rig_send(rig, MESSAGE_RELEASE, &assignment_schema,
             &(struct assignment){.job = job, .attempt = 1, .index = ++rig->index});
}

void rig_hang_up(struct rig *rig)
{
    RIG_AWAIT(rig, rig->session);
    channel_close(rig->session->channel);
    rig->session->channel = NULL;
    rig->session = NULL;
}

struct rig_replica *rig_session_replica(const struct rig *rig)
{
    return rig->session ? rig->session->replica : NULL;
}

const struct report *rig_await_start(struct rig *rig, int64_t job)
{
    RIG_AWAIT(rig, rig->reports[job].started);
    return &rig->reports[job];
}

const struct report *rig_await_end(struct rig *rig, int64_t job)
{
    RIG_AWAIT(rig, rig->reports[job].ending != ENDING_NONE);
    return &rig->reports[job];
}

struct rig_stream *rig_stream(struct rig *rig, int64_t job, int64_t cursor, bool follow)
{
    assert_true(rig->n_streams < RIG_STREAMS_MAX);
    RIG_AWAIT(rig, rig->session);
    struct rig_stream *stream = &rig->streams[rig->n_streams++];
    stream->request = (struct stream_request){job, 1, .cursor = cursor, .follow = follow};
    ask_for_stream(rig, stream);
    return stream;
}

struct rig_stream *rig_output(struct rig *rig, int64_t job)
{
    struct rig_stream *stream = rig_stream(rig, job, 0, false);
    RIG_AWAIT(rig, stream->ended);
    assert_int_equal(stream->end.code, ERROR_NONE);
    return stream;
}

const char *rig_read(struct rig *rig, const char *name)
{
    struct buffer text = {0};
    struct error ignored;
    file_read(scratch_join(&rig->directory, name).text, FILE_BYTES_MAX, &text, &ignored);
    const char *copy = arena_copy_text(&rig->arena, buffer_text(&text));
    buffer_close(&text);
    return copy;
}

void rig_write(struct rig *rig, const char *name, const char *text)
{
    struct error error;
    assert_true(
        file_replace(scratch_join(&rig->directory, name).text, bytes_of_text(text), 0755, &error));
}

bool rig_has(struct rig *rig, const char *name, const char *part)
{
    return strstr(rig_read(rig, name), part) != NULL;
}

struct process rig_await_pid(struct rig *rig, const char *name)
{
    RIG_AWAIT(rig, rig_has(rig, name, "\n"));
    struct process process = process_identify(strtoll(rig_read(rig, name), NULL, 10));
    assert_true(rig_is_alive(process));
    return process;
}

bool rig_is_alive(struct process process)
{
    char path[64];
    struct buffer stat = {0};
    struct error ignored;
    snprintf(path, sizeof path, "/proc/%" PRId64 "/stat", process.pid);
    bool alive = file_read(path, FILE_BYTES_MAX, &stat, &ignored) &&
                 !strstr(buffer_text(&stat), ") Z ") && !strstr(buffer_text(&stat), ") X ") &&
                 process_identify(process.pid).start_ticks == process.start_ticks;
    buffer_close(&stat);
    return alive;
}

struct record rig_record(struct rig *rig, int64_t job)
{
    struct record record;
    struct error error;
    /* The shim may be in the middle of writing it. */
    RIG_AWAIT(rig, record_load(rig->spool.text, (struct attempt_id){job, 1}, &record, &rig->arena,
                               &error));
    return record;
}
