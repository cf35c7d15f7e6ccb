#include "slurm/conduct.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/system.h"
#include "client/remote.h"
#include "slurm/claims.h"
#include "slurm/stand_ins.h"
#include "wire/codec.h"
#include "wire/kit.h"

#define NEVER INT64_MAX

enum {
    REDIAL_FIRST_MS = 5,
    REDIAL_MAX_MS = 1000,
    SILENCE_REPORTED_MS = 30000,
    /* A stream to this node's own shim breaks only if we have been killed. */
    LOCAL_PATIENCE_MS = 1000,
    WATCHED_FIRST = 2, /* The signals and the input come before the nodes. */
};

struct member {
    const struct step_part *part;
    size_t rank;
    struct console_start start;
    struct remote remote;
    struct buffer news; /* The beginning of one that has not all come. */
    int64_t dial_at_ms, pause_ms, silent_since_ms;
    size_t exits;
    bool done;
};

struct run {
    const struct conduct *conduct;
    struct member *members;
    size_t count, running;
    int input, status;
    int64_t terminate_at_ms, kill_at_ms;
    bool output_is_closed;
};

static void signal_all(struct run *run, int number)
{
    for (size_t i = 0; i < run->count; i++)
        remote_signal(&run->members[i].remote, number);
}

static void terminate_by(struct run *run, int64_t at_ms)
{
    if (run->kill_at_ms == NEVER)
        run->terminate_at_ms = min_i64(run->terminate_at_ms, at_ms);
}

static void meet_deadlines(struct run *run)
{
    int64_t now_ms = monotonic_ms();
    if (now_ms >= run->terminate_at_ms) {
        fprintf(stderr, "srun: Terminating StepId=%" PRId64 ".%" PRId64 "\n",
                run->conduct->allocation->assignment.job, run->conduct->step);
        signal_all(run, SIGTERM);
        run->terminate_at_ms = NEVER;
        run->kill_at_ms = now_ms + KILL_WAIT_MS;
    } else if (now_ms >= run->kill_at_ms) {
        signal_all(run, STEP_KILL_SIGNAL);
        run->kill_at_ms = now_ms + KILL_WAIT_MS;
    }
}

static void note_status(struct run *run, int status)
{
    run->status = status > run->status ? status : run->status;
    if (status && run->conduct->kills_on_bad_exit)
        terminate_by(run, 0);
    if (run->conduct->wait_ms)
        terminate_by(run, monotonic_ms() + run->conduct->wait_ms);
}

static void note_exit(struct run *run, struct member *member, struct step_news news)
{
    int value = (int)(news.value & UINT8_MAX);
    if (news.kind == NEWS_SIGNAL)
        fprintf(stderr, "srun: error: %s: task %u: %s\n", member->part->host, news.task,
                strsignal(value));
    else if (value)
        fprintf(stderr, "srun: error: %s: task %u: Exited with exit code %d\n", member->part->host,
                news.task, value);
    member->exits++;
    note_status(run, news.kind == NEWS_SIGNAL ? 128 + value : value);
}

/* With nobody to read it, as in `srun ... | head`, the step ends. */
static void show(struct run *run, int stream, struct bytes data)
{
    if (write_all(stream, data) || errno != EPIPE || run->output_is_closed)
        return;
    run->output_is_closed = true;
    signal_all(run, STEP_KILL_SIGNAL);
}

static void take_news(struct run *run, struct member *member)
{
    struct buffer *came = &member->remote.out[LANE_OUT].data, *all = &member->news;
    struct buffer *complaints = &member->remote.out[LANE_ERR].data;
    struct step_news news;
    size_t at = 0;
    buffer_add(all, came->data, came->size);
    while (all->size - at >= sizeof news) {
        memcpy(&news, all->data + at, sizeof news);
        news = (struct step_news){ntohl(news.kind), ntohl(news.task), ntohl(news.value)};
        bool is_text = news.kind == NEWS_OUTPUT || news.kind == NEWS_ERROR;
        struct bytes text = {all->data + at + sizeof news, is_text ? news.value : 0};
        if (all->size - at - sizeof news < text.size)
            break;
        if (is_text)
            show(run, run->conduct->streams[news.kind], text);
        else
            note_exit(run, member, news);
        at += sizeof news + text.size;
    }
    if (at)
        buffer_consume(all, at);
    show(run, STDERR_FILENO, buffer_bytes(complaints));
    came->size = complaints->size = 0;
}

static void finish(struct run *run, struct member *member, const char *why, int status)
{
    if (member->exits < member->part->n_tasks) {
        fprintf(stderr, "srun: error: %s: %s\n", member->part->host, why);
        note_status(run, status ? status : 1);
    }
    member->done = true;
    run->running--;
    remote_close(&member->remote);
    buffer_close(&member->news);
}

static void pause_dialling(struct member *member, const char *why)
{
    int64_t now_ms = monotonic_ms();
    if (!member->pause_ms)
        member->silent_since_ms = now_ms;
    member->pause_ms = min_i64(max_i64(2 * member->pause_ms, REDIAL_FIRST_MS), REDIAL_MAX_MS);
    member->dial_at_ms = now_ms + member->pause_ms;
    if (now_ms - member->silent_since_ms >= SILENCE_REPORTED_MS) {
        fprintf(stderr, "srun: waiting for %s: %s\n", member->part->host, why);
        member->silent_since_ms = NEVER;
    }
}

/* The job's own end bounds the redialling: a node that stays away is lost, and that stops the job.
 */
static void serve(struct run *run, struct member *member)
{
    struct remote *remote = &member->remote;
    struct error error;
    if (!remote->link && monotonic_ms() < member->dial_at_ms)
        return;
    if (!remote->link) {
        int socket = kit_ask(run->conduct->allocation->kit, MESSAGE_STREAM_OPEN,
                             (int64_t)member->rank, &error);
        if (socket < 0) {
            finish(run, member, error.message, 1);
            return;
        }
        remote_connect(remote, link_adopt(socket));
    }
    bool ok = remote_exchange(remote, &error);
    while (remote->out[LANE_OUT].data.size || remote->out[LANE_ERR].data.size) {
        take_news(run, member);
        ok = ok && remote_exchange(remote, &error);
    }
    if (remote->state.ended)
        finish(run, member, *remote->state.failure ? remote->state.failure : "its tasks were ended",
               (int)remote->state.exit_code);
    else if (!ok && error.code != ERROR_UNAVAILABLE && error.code != ERROR_BUSY)
        finish(run, member, error.message, 1);
    else if (!ok)
        pause_dialling(member, error.message);
    else if (remote->greeted)
        member->pause_ms = 0;
}

static bool wants_input(const struct member *member)
{
    return !member->done && !member->remote.in.closed;
}

static size_t input_room(const struct run *run)
{
    size_t room = run->input < 0 ? 0 : CONSOLE_PIECE_BYTES_MAX;
    bool is_wanted = false;
    for (size_t i = 0; i < run->count; i++) {
        size_t here = outbox_room(&run->members[i].remote.in, CONSOLE_WINDOW_BYTES);
        is_wanted |= wants_input(&run->members[i]);
        room = wants_input(&run->members[i]) && here < room ? here : room;
    }
    return is_wanted ? room : 0;
}

static void take_input(struct run *run)
{
    uint8_t piece[CONSOLE_PIECE_BYTES_MAX];
    ssize_t got = read(run->input, piece, input_room(run));
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    for (size_t i = 0; i < run->count; i++) {
        struct outbox *in = &run->members[i].remote.in;
        if (got > 0 && wants_input(&run->members[i]))
            buffer_add(&in->data, piece, (size_t)got);
        in->closed |= got <= 0;
    }
}

/* A second SIGTERM could cut short the saving that the stop notice began. */
static void take_signals(struct run *run, int signals)
{
    for (struct signalfd_siginfo heard; read(signals, &heard, sizeof heard) > 0;) {
        int number = (int)heard.ssi_signo;
        bool is_old =
            number == SIGTERM && board_was_terminated(run->conduct->board, run->conduct->step);
        for (struct member *member = run->members; member < run->members + run->count; member++) {
            if (is_old && !member->done)
                serve(run, member);
            if (!is_old || !member->remote.state.started)
                remote_signal(&member->remote, number);
        }
    }
}

static void await(struct run *run, struct pollfd *watched)
{
    int64_t due_ms = min_i64(run->terminate_at_ms, run->kill_at_ms);
    watched[1] = (struct pollfd){input_room(run) ? run->input : -1, POLLIN, 0};
    for (size_t i = 0; i < run->count; i++) {
        const struct member *member = &run->members[i];
        const struct link *link = member->remote.link;
        watched[WATCHED_FIRST + i] = link ? link_poll(link) : (struct pollfd){.fd = -1};
        if (!member->done)
            due_ms = min_i64(due_ms, link ? remote_due_ms(&member->remote) : member->dial_at_ms);
    }
    poll(watched, WATCHED_FIRST + run->count,
         (int)min_i64(max_i64(due_ms - monotonic_ms(), 0), REDIAL_MAX_MS));
}

static bool prepare(struct member *member, const struct conduct *conduct, size_t number,
                    struct error *error)
{
    static const char *command[] = {ALIAS_TASKS};
    member->part = &conduct->parts[number];
    member->rank = conduct->layout->nodes[number].rank;
    member->start = (struct console_start){.arguments = command,
                                           .n_arguments = 1,
                                           .directory = "/",
                                           .patience_ms = member->rank ? 0 : LOCAL_PATIENCE_MS,
                                           .takes_notice = step_takes_notice()};
    remote_init(&member->remote, &member->start);
    struct outbox *in = &member->remote.in;
    uint32_t size = 0;
    buffer_add(&in->data, &size, sizeof size);
    codec_encode(&in->data, &step_part_schema, member->part);
    size = htonl((uint32_t)(in->data.size - sizeof size));
    memcpy(in->data.data, &size, sizeof size);
    in->closed = true;
    for (size_t i = 0; i < member->part->n_tasks; i++)
        in->closed &= !member->part->tasks[i].takes_input;
    return in->data.size <= STEP_PART_BYTES_MAX ||
           REFUSE(error, "the step's command and variables take over %d bytes",
                  STEP_PART_BYTES_MAX);
}

/* One is needed for each node. */
static void allow_descriptors(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

bool conduct_step(const struct conduct *conduct, int *status, struct arena *arena,
                  struct error *error)
{
    size_t count = (size_t)conduct->layout->n_nodes;
    struct run run = {conduct,
                      ARENA_NEW(arena, struct member, count),
                      count,
                      count,
                      conduct->streams[STDIN_FILENO],
                      .terminate_at_ms =
                          conduct->limit_ms ? monotonic_ms() + conduct->limit_ms : NEVER,
                      .kill_at_ms = NEVER};
    struct pollfd *watched = ARENA_NEW(arena, struct pollfd, WATCHED_FIRST + count);
    sigset_t heard = step_signals();
    sigprocmask(SIG_BLOCK, &heard, NULL);
    signal(SIGPIPE, SIG_IGN);
    allow_descriptors();
    watched[0] = (struct pollfd){signalfd(-1, &heard, SFD_NONBLOCK), POLLIN, 0};
    bool ok = watched[0].fd >= 0 ||
              FAIL(error, ERROR_SYSTEM, "cannot watch for signals: %s", strerror(errno));
    for (size_t i = 0; ok && i < count; i++)
        ok = prepare(&run.members[i], conduct, i, error);

    while (ok && run.running) {
        await(&run, watched);
        bool is_for_all = watched[0].revents || watched[1].revents ||
                          monotonic_ms() >= min_i64(run.terminate_at_ms, run.kill_at_ms);
        take_signals(&run, watched[0].fd);
        if (watched[1].revents)
            take_input(&run);
        meet_deadlines(&run);
        for (size_t i = 0; i < count; i++) {
            struct member *member = &run.members[i];
            if (!member->done &&
                (is_for_all || watched[WATCHED_FIRST + i].revents || !member->remote.link ||
                 monotonic_ms() >= remote_due_ms(&member->remote)))
                serve(&run, member);
        }
    }
    for (size_t i = 0; i < count; i++)
        remote_close(&run.members[i].remote);
    *status = run.status;
    return ok;
}
