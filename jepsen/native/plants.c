/* Bugs that the fault suite must find. Only allot-server-planted links this, and there $ALLOT_PLANT
 * chooses one. */
#include <stdlib.h>
#include <string.h>

#include <lmdb.h>

#include "core/request.h"
#include "core/submit.h"
#include "server/leader.h"

#define DIVERT(function) __typeof__(function) __real_##function, __wrap_##function
DIVERT(proposer_add_command);
DIVERT(proposer_add_read);
DIVERT(mdb_env_open);
DIVERT(fdatasync);
DIVERT(request_recall);
DIVERT(submit_apply);

static bool is_planted(const char *name)
{
    const char *chosen = getenv("ALLOT_PLANT");
    return chosen && strcmp(chosen, name) == 0;
}

static void say_nothing(struct leader *leader, struct waiter *waiter, const struct receipt *receipt,
                        const struct error *error)
{
    (void)leader, (void)waiter, (void)receipt, (void)error;
}

/* A weight is acknowledged before any replica has stored it. */
void __wrap_proposer_add_command(struct proposer *proposer, struct entry_command command,
                                 struct waiter waiter)
{
    if (is_planted("early-ack") && command.type == COMMAND_BUDGET_SET) {
        waiter.done(CONTAINER_OF(proposer, struct leader, proposer), &waiter, &(struct receipt){0},
                    NULL);
        waiter.done = say_nothing;
    }
    __real_proposer_add_command(proposer, command, waiter);
}

/* A leader answers a read without confirming that it still leads. */
void __wrap_proposer_add_read(struct proposer *proposer, struct waiter waiter)
{
    if (is_planted("stale-read") && waiter.kind == QUERY_BUDGETS) {
        waiter.done(CONTAINER_OF(proposer, struct leader, proposer), &waiter, NULL, NULL);
        waiter.done = say_nothing;
    }
    __real_proposer_add_read(proposer, waiter);
}

/* A commit returns while its pages are only in memory. */
int __wrap_mdb_env_open(MDB_env *environment, const char *path, unsigned flags, mdb_mode_t mode)
{
    return __real_mdb_env_open(environment, path, flags | (is_planted("no-sync") ? MDB_NOSYNC : 0),
                               mode);
}

int __wrap_fdatasync(int file)
{
    return is_planted("no-sync") ? 0 : __real_fdatasync(file);
}

/* A retried submission is taken for a new one. */
enum recall __wrap_request_recall(struct call *call, const struct command *command)
{
    if (is_planted("no-dedupe") && command->type == COMMAND_SUBMIT)
        return RECALL_NEW;
    return __real_request_recall(call, command);
}

/* A minimum runtime is stored as a quarter of itself. The core and the executor both guard the
 * stored figure, so this defeats the two at once. */
bool __wrap_submit_apply(struct call *call, const void *body)
{
    struct submit submit = *(const struct submit *)body;
    if (is_planted("early-preempt"))
        submit.min_runtime_ms /= 4;
    return __real_submit_apply(call, &submit);
}
