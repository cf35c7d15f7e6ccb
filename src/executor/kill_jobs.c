#include "executor/kill_jobs.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "executor/control.h"
#include "executor/sweep.h"

/* Leaves the last record that the shim sent, if any, in `record`. */
static void await_hang_up(int socket, struct record *record, struct arena *arena)
{
    struct pollfd watch = {.fd = socket, .events = POLLIN};
    struct passed_caller caller;
    while (control_receive_record(socket, record, arena, &caller) != CONTROL_CLOSED) {
        if (caller.socket >= 0)
            close(caller.socket);
        poll(&watch, 1, -1);
    }
    close(socket);
}

static bool see_to_its_end(const struct spool *spool, struct attempt_id id, int socket,
                           struct error *error)
{
    struct arena arena = {0};
    struct record record = {0};
    bool ok = true;
    if (socket >= 0)
        await_hang_up(socket, &record, &arena);
    /* The next executor deals with a record that is damaged, or older than the boot. */
    if ((record.ending != ENDING_NONE || record_load(spool->root, id, &record, &arena, error)) &&
        record.boot == spool->boot) {
        process_await(record.shim);
        if (record.ending == ENDING_NONE)
            sweep_attempt(spool->root, id, &record);
        ok = record_save(spool->root, id, &record, error);
    }
    arena_close(&arena);
    return ok;
}

bool kill_jobs(const struct spool *spool, struct error *error)
{
    attempt_ids ids = {0};
    bool ok = spool_list_live(spool->root, &ids, error);
    int *sockets = must_alloc(ids.count * sizeof *sockets);
    /* All are told before any is waited for. One failure spares none of the others. */
    size_t count = 0;
    for (size_t i = 0; i < ids.count; i++) {
        struct error failure;
        int socket = control_connect(spool->root, ids.items[i], &failure);
        if (socket < 0 && failure.code != ERROR_NOT_FOUND) {
            *error = failure;
            ok = false;
            continue;
        }
        if (socket >= 0)
            control_send_order(socket, ORDER_KILL);
        ids.items[count] = ids.items[i];
        sockets[count++] = socket;
    }
    for (size_t i = 0; i < count; i++) {
        struct error failure;
        if (!see_to_its_end(spool, ids.items[i], sockets[i], &failure)) {
            *error = failure;
            ok = false;
        }
    }
    free(sockets);
    free(ids.items);
    return ok;
}
