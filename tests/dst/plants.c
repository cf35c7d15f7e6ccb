#include "tests/dst/plants.h"

#include <stdlib.h>
#include <string.h>

#include "core/ledger.h"
#include "core/report.h"
#include "core/request.h"
#include "core/submit.h"
#include "server/leader.h"
#include "wire/views.h"

const char *const plant_labels[] = {
    "none",        "stale-tail",       "old-term-commit",
    "hidden-term", "endless-loyalty",  "raw-rejections",
    "no-sync",     "early-ack",        "stale-read",
    "no-dedupe",   "early-preempt",    "overcharge",
    "shared-gpu",  "unnoticed-reboot", "ledger-gap",
    "bad-restore", "sleepy-policy",    NULL,
};

enum plant plant;

WRAP(proposer_add_command);
WRAP(proposer_add_read);
WRAP(request_recall);
WRAP(submit_apply);
WRAP(report_apply);
WRAP(session_push);
WRAP(ledger_int);
WRAP(state_restore);
WRAP(scheduler_reconsider);

void plant_lose_durable_entries(struct memory_disk *disk)
{
    for (int i = 0; i < 2 && disk->log.count &&
                    disk->first_index + (int64_t)disk->log.count - 1 > disk->checkpoint.index;
         i++)
        free((void *)disk->log.items[--disk->log.count].data.data);
}

void __wrap_proposer_add_command(struct proposer *proposer, struct entry_command command,
                                 struct waiter waiter)
{
    if (plant == PLANT_EARLY_ACK && command.type == COMMAND_BUDGET_SET)
        session_reply(waiter.pending.session, waiter.pending.call, NULL, NULL);
    __real_proposer_add_command(proposer, command, waiter);
}

void __wrap_proposer_add_read(struct proposer *proposer, struct waiter waiter)
{
    if (plant != PLANT_STALE_READ || waiter.kind != QUERY_BUDGETS) {
        __real_proposer_add_read(proposer, waiter);
        return;
    }
    waiter.done(CONTAINER_OF(proposer, struct leader, proposer), &waiter, NULL, NULL);
    pending_close(&waiter.pending);
}

enum recall __wrap_request_recall(struct call *call, const struct command *command)
{
    return plant == PLANT_NO_DEDUPE && command->type == COMMAND_SUBMIT
               ? RECALL_NEW
               : __real_request_recall(call, command);
}

bool __wrap_submit_apply(struct call *call, const void *body)
{
    struct submit submit = *(const struct submit *)body;
    if (plant == PLANT_EARLY_PREEMPT)
        submit.min_runtime_ms -= submit.min_runtime_ms / 10;
    return __real_submit_apply(call, &submit);
}

bool __wrap_report_apply(struct call *call, const void *body)
{
    const struct node_report *batch = body;
    if (plant != PLANT_OVERCHARGE)
        return __real_report_apply(call, body);
    struct report *reports =
        arena_copy(&call->state->scratch, batch->reports, batch->n_reports * sizeof *reports);
    for (size_t i = 0; i < batch->n_reports; i++)
        reports[i].ran_ms += reports[i].ending == ENDING_EXITED;
    return __real_report_apply(call, &(struct node_report){reports, batch->n_reports});
}

void __wrap_session_push(struct session *session, enum message_kind kind,
                         const struct schema *schema, const void *body)
{
    static const int64_t first_devices[] = {0, 1, 2, 3};
    struct assignment assignment;
    if (plant == PLANT_SHARED_GPU && kind == MESSAGE_ASSIGN) {
        assignment = *(const struct assignment *)body;
        ALLOT_ASSERT(assignment.n_devices <= COUNT_OF(first_devices));
        assignment.devices = first_devices;
        body = &assignment;
    }
    __real_session_push(session, kind, schema, body);
}

void __wrap_ledger_int(struct state *state, const char *key, int64_t value)
{
    __real_ledger_int(state, key,
                      value + (plant == PLANT_LEDGER_GAP && strcmp(key, "from_ms") == 0));
}

void __wrap_state_restore(struct state *state, enum record_kind kind, const void *record)
{
    __real_state_restore(state, kind, record);
    state->cluster.last_turn += plant == PLANT_BAD_RESTORE && kind == RECORD_CLUSTER;
}

void __wrap_scheduler_reconsider(struct scheduler *scheduler, int64_t pool)
{
    if (plant != PLANT_SLEEPY_POLICY)
        __real_scheduler_reconsider(scheduler, pool);
}
