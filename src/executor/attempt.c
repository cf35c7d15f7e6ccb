#include "executor/attempt.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/system.h"
#include "executor/control.h"
#include "executor/output.h"

#define NEVER INT64_MAX
#define RECOVER_PAUSE_MS SECOND_MS
#define KILL_TIMEOUT_DEFAULT_MS MINUTE_MS
/* A little early, to leave time for the report to be committed. */
#define CONFIRM_EVERY_MS (CONFIRM_INTERVAL_MS - MINUTE_MS)

static void on_timer(uv_timer_t *timer);

static const char *root_of(const struct attempt *attempt)
{
    return attempt->setting->spool->root;
}

static int control_socket(const struct attempt *attempt)
{
    int socket = -1;
    if (attempt->control)
        uv_fileno((const uv_handle_t *)attempt->control, &socket);
    return socket;
}

static bool give_order(struct attempt *attempt, enum order order)
{
    return attempt->control && control_send_order(control_socket(attempt), order);
}

static void free_data(uv_handle_t *handle)
{
    free(handle->data);
}

/* Unless its shim has offered to take another attempt, this closes the connection. */
static void disconnect(struct attempt *attempt, bool offered)
{
    if (!attempt->control)
        return;
    int socket = control_socket(attempt);
    attempt->control->data = attempt->control;
    uv_close((uv_handle_t *)attempt->control, free_data);
    if (offered && attempt->unix_user)
        spares_add(attempt->setting->spares, socket, attempt->unix_user);
    else
        close(socket);
    free(attempt->unix_user);
    attempt->unix_user = NULL;
    attempt->control = NULL;
}

static bool is_protected(const struct attempt *attempt)
{
    return record_age_ms(&attempt->record, monotonic_ms()) < attempt->min_runtime_ms;
}

static int64_t report_due_at_ms(const struct attempt *attempt)
{
    if (!attempt->record.started || attempt_has_ended(attempt))
        return NEVER;
    int64_t age_ms = attempt->confirmed_ms + CONFIRM_EVERY_MS;
    if (attempt->confirmed_ms < attempt->min_runtime_ms)
        age_ms = min_i64(age_ms, attempt->min_runtime_ms);
    return attempt->record.start_ms + age_ms;
}

static int64_t stuck_at_ms(const struct attempt *attempt)
{
    int64_t timeout_ms = attempt->setting->kill_timeout_ms;
    if (!attempt->record.kill_ms || attempt->stuck || attempt_has_ended(attempt))
        return NEVER;
    return attempt->record.kill_ms + (timeout_ms ? timeout_ms : KILL_TIMEOUT_DEFAULT_MS);
}

/* Passes on a stop that may now be given, and sets the timer. The end of the protection is always
 * a time for a report, which is also what wakes a stop that is held back. */
static void advance(struct attempt *attempt)
{
    if (attempt->first_ended) {
        attempt->ordered_finish = attempt->ordered_finish || give_order(attempt, ORDER_FINISH);
    } else if (attempt->stop != OUTCOME_NONE && !attempt->ordered_notice &&
               !attempt_has_ended(attempt)) {
        if (!outcome_awaits_protection(attempt->stop) || !is_protected(attempt)) {
            attempt->ordered_notice = give_order(attempt, ORDER_NOTICE);
        } else if (!attempt->holding_back) {
            attempt->holding_back = true;
            log_warning(ATTEMPT_FORMAT " is to be %s before its minimum runtime of %s has passed; "
                                       "holding that back",
                        ATTEMPT_ARGUMENTS(attempt->id), label_of(outcome_labels, attempt->stop),
                        show_duration(attempt->min_runtime_ms).text);
        }
    }

    bool hurried = attempt->grace_ends_ms && !attempt_has_ended(attempt);
    if (hurried && attempt->grace_ends_ms <= monotonic_ms()) {
        give_order(attempt, ORDER_END_GRACE);
        hurried = false;
    }

    int64_t due_ms =
        min_i64(report_due_at_ms(attempt), attempt->recover_at_ms ? attempt->recover_at_ms : NEVER);
    due_ms = min_i64(due_ms, stuck_at_ms(attempt));
    due_ms = min_i64(due_ms, hurried ? attempt->grace_ends_ms : NEVER);
    if (due_ms == NEVER) {
        uv_timer_stop(&attempt->timer);
        return;
    }
    uv_update_time(attempt->setting->loop);
    uv_timer_start(&attempt->timer, on_timer, (uint64_t)max_i64(due_ms - monotonic_ms(), 0), 0);
}

static void log_end(const struct attempt *attempt)
{
    const struct record *record = &attempt->record;
    if (record->detail && *record->detail)
        log_info(ATTEMPT_FORMAT " ended: %s", ATTEMPT_ARGUMENTS(attempt->id), record->detail);
    else
        log_info(ATTEMPT_FORMAT " ended with status %" PRId64 " after %s",
                 ATTEMPT_ARGUMENTS(attempt->id), record->exit_code,
                 show_duration(record->ran_ms).text);
}

/* The attempt may be closed on return. */
static void announce(struct attempt *attempt, const struct record *before, bool report_due)
{
    const struct attempt_setting *setting = attempt->setting;
    const struct record *now = &attempt->record;
    if (now->ending != before->ending)
        log_end(attempt);
    advance(attempt);
    attempt->watching = false;
    setting->output_changed(setting->context, attempt);
    if (report_due || now->started != before->started || now->noticed != before->noticed ||
        now->failing != before->failing || now->requeue != before->requeue ||
        now->ending != before->ending)
        setting->report_due(setting->context, attempt);
}

static void on_control(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct attempt *attempt = poll->data;
    struct record before = attempt->record;
    enum control_result result;
    do {
        struct passed_caller caller;
        result = control_receive_record(control_socket(attempt), &attempt->record, &attempt->text,
                                        &caller);
        if (caller.socket >= 0)
            attempt->setting->console_wanted(attempt->setting->context, attempt, caller.rank,
                                             caller.socket);
    } while (result == CONTROL_RECEIVED);
    if (result != CONTROL_NOTHING || status < 0) {
        disconnect(attempt, result == CONTROL_OFFERED);
        if (!attempt_has_ended(attempt))
            attempt->recover_at_ms = monotonic_ms();
    }
    announce(attempt, &before, false);
}

static void attach(struct attempt *attempt, int socket)
{
    attempt->control = must_alloc(sizeof *attempt->control);
    ALLOT_ASSERT(uv_poll_init(attempt->setting->loop, attempt->control, socket) == 0);
    attempt->control->data = attempt;
    uv_poll_start(attempt->control, UV_READABLE, on_control);
    attempt->ordered_notice = attempt->ordered_finish = false;
    if (attempt->doomed)
        give_order(attempt, ORDER_KILL);
}

static void record_loss(struct attempt *attempt, const char *detail)
{
    struct error error;
    attempt->record.ending = ENDING_LOST;
    attempt->record.detail = detail;
    if (!record_save(root_of(attempt), attempt->id, &attempt->record, &error))
        log_warning("%s", error.message);
}

/* Finds the shim, or else the end that it left, or else starts one to kill what it left. False if
 * that has to be tried again. */
static bool recover(struct attempt *attempt, struct error *error)
{
    const struct spool *spool = attempt->setting->spool;
    int socket = control_connect(spool->root, attempt->id, error);
    if (socket < 0 && error->code != ERROR_NOT_FOUND)
        return false;
    /* Read after the connection has failed, the file holds the shim's last word. */
    bool loaded = record_load(spool->root, attempt->id, &attempt->record, &attempt->text, error);
    /* Its cgroups may still hold processes, and a sweep needs a record to work from. */
    if (socket < 0 && !loaded && error->code == ERROR_MALFORMED && !spool->rebooted)
        loaded = record_save(spool->root, attempt->id, &attempt->record, error);
    if (socket >= 0) {
        attach(attempt, socket);
    } else if (!loaded && error->code == ERROR_SYSTEM) {
        return false;
    } else if (attempt_has_ended(attempt)) {
        return true;
    } else if (!loaded || attempt->record.boot != spool->boot) {
        attempt->record.unsure = !spool->rebooted && !loaded;
        record_loss(attempt, attempt->record.unsure ? "its record on the node was damaged"
                                                    : "the node rebooted");
    } else if (attempt->swept) {
        attempt->swept = false;
        return FAIL(error, ERROR_SYSTEM, "the shim that was to clear up after it died too");
    } else {
        struct shim_task task = {
            .root = spool->root,
            .sweep = true,
            .assignment = {.job = attempt->id.job, .attempt = attempt->id.attempt}};
        log_warning(ATTEMPT_FORMAT " has lost its shim; killing its processes",
                    ATTEMPT_ARGUMENTS(attempt->id));
        socket = nursery_spawn(attempt->setting->nursery, attempt->setting->spares, &task, error);
        if (socket < 0)
            return false;
        attempt->swept = true;
        attach(attempt, socket);
    }
    return true;
}

static void try_to_recover(struct attempt *attempt)
{
    struct error error;
    attempt->recover_at_ms = 0;
    if (!recover(attempt, &error)) {
        log_error("cannot recover " ATTEMPT_FORMAT ": %s", ATTEMPT_ARGUMENTS(attempt->id),
                  error.message);
        attempt->recover_at_ms = monotonic_ms() + RECOVER_PAUSE_MS;
    }
}

static void on_timer(uv_timer_t *timer)
{
    struct attempt *attempt = timer->data;
    struct record before = attempt->record;
    int64_t now_ms = monotonic_ms();
    if (attempt->recover_at_ms && now_ms >= attempt->recover_at_ms)
        try_to_recover(attempt);
    bool report_due = now_ms >= report_due_at_ms(attempt);
    if (report_due)
        attempt->confirmed_ms = record_age_ms(&attempt->record, now_ms);
    if (now_ms >= stuck_at_ms(attempt)) {
        attempt->stuck = report_due = true;
        log_error("the processes of " ATTEMPT_FORMAT " will not die; its GPUs stay taken",
                  ATTEMPT_ARGUMENTS(attempt->id));
    }
    announce(attempt, &before, report_due);
}

struct attempt *attempt_open(const struct attempt_setting *setting, struct attempt_id id)
{
    struct attempt *attempt = must_alloc(sizeof *attempt);
    attempt->id = id;
    attempt->setting = setting;
    attempt->record.boot = setting->spool->boot;
    uv_timer_init(setting->loop, &attempt->timer);
    attempt->timer.data = attempt;
    return attempt;
}

void attempt_close(struct attempt *attempt)
{
    disconnect(attempt, false);
    buffer_close(&attempt->unlaunched);
    arena_close(&attempt->text);
    uv_close((uv_handle_t *)&attempt->timer, free_data);
}

bool attempt_launch(struct attempt *attempt, const struct assignment *assignment, int64_t port,
                    struct error *error)
{
    struct shim_task task = {.root = root_of(attempt),
                             .allow_root = attempt->setting->allow_root,
                             .assignment = *assignment,
                             .gpus = attempt->setting->gpus,
                             .n_gpus = attempt->setting->n_gpus};
    attempt->record.port = port;
    if (!record_create(task.root, attempt->id, &attempt->record, error))
        return false;
    struct arena arena = {0};
    int socket =
        output_create(task.root, attempt->id, error) &&
                enclosure_create(&task.enclosure, task.root, assignment, attempt->setting->cgroups,
                                 task.gpus, task.n_gpus, &arena, error)
            ? nursery_spawn(attempt->setting->nursery, attempt->setting->spares, &task, error)
            : -1;
    arena_close(&arena);
    if (socket < 0) {
        enclosure_remove(task.root, attempt->id);
        output_remove(task.root, attempt->id);
        spool_forget(task.root, attempt->id);
        return false;
    }
    attach(attempt, socket);
    attempt->unix_user = must_copy_text(assignment->unix_user);
    return true;
}

void attempt_adopt(struct attempt *attempt)
{
    try_to_recover(attempt);
    advance(attempt);
}

void attempt_end_unlaunched(struct attempt *attempt, enum ending ending, const char *detail)
{
    struct error error;
    attempt->record.ending = ending;
    attempt->record.detail = detail;
    log_end(attempt);
    if (!record_create(root_of(attempt), attempt->id, &attempt->record, &error))
        log_warning("%s", error.message);
    /* So that a reader finds nothing, and does not wait for a launch. There may be some already. */
    output_create(root_of(attempt), attempt->id, &error);
}

void attempt_assign(struct attempt *attempt, const struct assignment *assignment)
{
    attempt->min_runtime_ms = assignment->min_runtime_ms;
    attempt->stop = assignment->stop;
    if (assignment->kill_in_ms)
        attempt->grace_ends_ms =
            earlier_ms(attempt->grace_ends_ms, monotonic_ms() + assignment->kill_in_ms);
    attempt->first_ended = assignment->first_ended;
    advance(attempt);
}

void attempt_kill(struct attempt *attempt)
{
    attempt->doomed = true;
    give_order(attempt, ORDER_KILL);
}

int attempt_open_console(struct attempt *attempt)
{
    return attempt->control && !attempt_has_ended(attempt)
               ? control_open_console(control_socket(attempt))
               : -1;
}

void attempt_watch_output(struct attempt *attempt)
{
    if (!attempt->watching)
        attempt->watching = give_order(attempt, ORDER_WATCH);
}
