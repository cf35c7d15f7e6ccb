#include "executor/scribe.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/pattern.h"
#include "base/system.h"
#include "core/launch_options.h"
#include "executor/scribe_process.h"

enum { FINISH_MS_MAX = 3000, STALL_MS_MAX = 60000, READS_PER_TURN_MAX = 64 };

static void end(struct scribes *scribes, struct scribe *scribe)
{
    if (!scribe->is_open)
        return;
    epoll_ctl(scribes->epoll, EPOLL_CTL_DEL, scribe->socket, NULL);
    close(scribe->socket);
    close(scribe->lifeline);
    if (scribe->behind)
        output_reader_close(&scribe->reader);
    buffer_close(&scribe->unsent);
    *scribe = (struct scribe){0};
}

static void set_behind(struct scribes *scribes, struct scribe *scribe, bool behind)
{
    struct epoll_event event = {.events = EPOLLIN | (behind ? EPOLLOUT : 0),
                                .data.fd = scribe->socket};
    epoll_ctl(scribes->epoll, EPOLL_CTL_MOD, scribe->socket, &event);
    scribe->behind = behind;
}

/* Returns how much it took. One that has gone shows at the next read. */
static size_t offer(const struct scribe *scribe, struct bytes data)
{
    return (size_t)max_i64(send(scribe->socket, data.data, data.size, MSG_NOSIGNAL), 0);
}

void scribes_write(struct scribes *scribes, bool is_stderr, struct bytes data)
{
    struct output_writer *output = scribes->output;
    output_write(output, is_stderr, data);
    for (size_t i = 0; i < COUNT_OF(scribes->list); i++) {
        struct scribe *scribe = &scribes->list[i];
        if (!scribe->takes[is_stderr] || scribe->behind || scribe->told_end)
            continue;
        size_t sent = offer(scribe, data);
        if (sent == data.size)
            continue;
        buffer_add(&scribe->unsent, data.data + sent, data.size - sent);
        output_reader_init(&scribe->reader, output->root, output->id, output_end(output));
        set_behind(scribes, scribe, true);
    }
}

static void complain(struct scribes *scribes, const char *trouble)
{
    char line[ERROR_MESSAGE_MAX + 16];
    snprintf(line, sizeof line, "\n[allot: %s]\n", trouble);
    scribes_write(scribes, true, bytes_of_text(line));
}

static void catch_up(struct scribes *scribes, struct scribe *scribe)
{
    for (int i = 0; scribe->behind && i < READS_PER_TURN_MAX; i++) {
        if (scribe->unsent.size)
            buffer_consume(&scribe->unsent, offer(scribe, buffer_bytes(&scribe->unsent)));
        if (scribe->unsent.size)
            return;
        bool is_stderr = false;
        struct error ignored;
        if (!output_read(&scribe->reader, &scribe->unsent, &is_stderr, &ignored) ||
            !scribe->unsent.size) {
            buffer_close(&scribe->unsent);
            output_reader_close(&scribe->reader);
            set_behind(scribes, scribe, false);
        } else if (!scribe->takes[is_stderr] && !scribe->reader.at_gap) {
            scribe->unsent.size = 0;
        }
    }
    if (scribes->ended && !scribe->behind && !scribe->told_end)
        scribe->told_end = shutdown(scribe->socket, SHUT_WR) == 0;
}

static void serve(struct scribes *scribes, struct scribe *scribe)
{
    char trouble[ERROR_MESSAGE_MAX] = "";
    ssize_t got = recv(scribe->socket, trouble, sizeof trouble - 1, 0);
    if (got == 0) {
        end(scribes, scribe);
        return;
    }
    scribe->troubled |= got > 0;
    if (got > 0 && !scribes->output->closed)
        complain(scribes, trouble);
    catch_up(scribes, scribe);
}

void scribes_serve(struct scribes *scribes, int descriptor)
{
    for (size_t i = 0; i < COUNT_OF(scribes->list); i++)
        if (scribes->list[i].is_open && scribes->list[i].socket == descriptor)
            serve(scribes, &scribes->list[i]);
}

/* False if none had anything to say in time, or none is left. */
static bool await(struct scribes *scribes, int64_t limit_ms, bool even_troubled)
{
    struct pollfd watched[COUNT_OF(scribes->list)];
    nfds_t count = 0;
    for (size_t i = 0; i < COUNT_OF(scribes->list); i++) {
        const struct scribe *scribe = &scribes->list[i];
        if (scribe->is_open && (even_troubled || !scribe->troubled))
            watched[count++] = (struct pollfd){
                .fd = scribe->socket, .events = scribe->behind ? POLLIN | POLLOUT : POLLIN};
    }
    if (!count || limit_ms <= 0 || poll(watched, count, (int)limit_ms) <= 0)
        return false;
    for (nfds_t i = 0; i < count; i++)
        if (watched[i].revents)
            scribes_serve(scribes, watched[i].fd);
    return true;
}

void scribes_finish(struct scribes *scribes)
{
    int64_t deadline_ms = monotonic_ms() + FINISH_MS_MAX;
    scribes->ended = true;
    for (size_t i = 0; i < COUNT_OF(scribes->list); i++)
        if (scribes->list[i].is_open)
            serve(scribes, &scribes->list[i]);
    while (await(scribes, deadline_ms - monotonic_ms(), false))
        continue;
}

void scribes_close(struct scribes *scribes, bool patient)
{
    while (patient && await(scribes, STALL_MS_MAX, true))
        continue;
    for (size_t i = 0; i < COUNT_OF(scribes->list); i++)
        end(scribes, &scribes->list[i]);
}

/* Through a child that exits at once, while we are no subreaper to inherit from it. */
static bool fork_orphan(int socket, int lifeline, const struct scribe_file *file)
{
    int status = 1;
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    pid_t child = fork();
    if (child == 0) {
        pid_t orphan = fork();
        _exit(orphan == 0 ? scribe_process_main(socket, lifeline, file) : orphan < 0);
    }
    if (child > 0)
        waitpid(child, &status, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return status == 0;
}

static bool start(struct scribes *scribes, struct scribe *scribe, const struct scribe_file *file)
{
    int sockets[2], lifeline[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return false;
    if (pipe2(lifeline, O_CLOEXEC) != 0)
        lifeline[0] = lifeline[1] = -1;
    *scribe = (struct scribe){.is_open = true, .socket = sockets[0], .lifeline = lifeline[1]};
    struct epoll_event event = {.events = EPOLLIN, .data.fd = scribe->socket};
    bool ok = lifeline[0] >= 0 && fcntl(scribe->socket, F_SETFL, O_NONBLOCK) == 0 &&
              epoll_ctl(scribes->epoll, EPOLL_CTL_ADD, scribe->socket, &event) == 0 &&
              fork_orphan(sockets[1], lifeline[0], file);
    close(sockets[1]);
    close(lifeline[0]);
    if (!ok)
        end(scribes, scribe);
    return ok;
}

void scribes_start(struct scribes *scribes, const struct assignment *assignment,
                   const struct account *account)
{
    const struct launch *launch = &assignment->launch;
    const char *patterns[] = {launch->output, launch->error};
    char host[HOST_NAME_MAX + 1] = "";
    struct pattern_values values = {
        assignment->job,         assignment->attempt, assignment->rank, assignment->array,
        assignment->array_index, assignment->name,    account->name,    host};
    if (launch->launcher == LAUNCHER_ONCE && assignment->rank)
        return;
    /* A job knows its own nodes by the hosts that the cluster has for them. */
    if (assignment->rank == 0)
        values.host = assignment->master_host;
    else
        gethostname(host, sizeof host - 1);
    bool truncates = launch->truncation == TRUNCATE_ALWAYS ||
                     (launch->truncation == TRUNCATE_AT_FIRST && assignment->attempt == 1);
    bool together = !*launch->error || strcmp(launch->error, launch->output) == 0;
    for (size_t i = 0; i < (together ? 1 : COUNT_OF(patterns)); i++) {
        struct scribe *scribe = &scribes->list[i];
        struct buffer path = {0};
        struct error error;
        if (!*patterns[i])
            continue;
        bool is_named = pattern_expand(&path, patterns[i], &values, &error);
        struct scribe_file file = {account,
                                   launch->has_umask ? (mode_t)launch->umask : UMASK_DEFAULT,
                                   launch->directory,
                                   buffer_text(&path),
                                   assignment->memory_mib,
                                   truncates};
        if (!is_named) {
            complain(scribes, error.message);
        } else if (!start(scribes, scribe, &file)) {
            complain(scribes, "the node has no room for a process to write the output file");
        } else {
            scribe->takes[i] = true;
            scribe->takes[1] |= together;
        }
        buffer_close(&path);
    }
}
