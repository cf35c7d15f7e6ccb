#include "server/watch.h"

#include <stdlib.h>

#include <utlist.h>

#include "server/leader.h"
#include "server/queries.h"

struct watched {
    int64_t job;
    struct watch *watches;
    UT_hash_handle hh;
};

struct watch {
    struct pending pending;
    struct job_query query;
    struct watched *watched;
    struct watch *prev, *next;                 /* Of the job. */
    struct watch *session_prev, *session_next; /* Of the session. */
};

static bool must_wait(const struct state *state, const struct job_query *query)
{
    const struct job *job = job_table_get(&state->jobs, query->job);
    return job && (query->until_ended || job->version <= query->after_version);
}

bool watch_begin(struct leader *leader, struct pending pending, const struct job_query *query)
{
    if (!pending.session->served || !must_wait(&leader->machine->state, query))
        return false;
    struct watched *watched;
    HASH_FIND(hh, leader->watched, &query->job, sizeof query->job, watched);
    if (!watched) {
        watched = must_alloc(sizeof *watched);
        watched->job = query->job;
        HASH_ADD(hh, leader->watched, job, sizeof watched->job, watched);
    }
    struct watch *watch = must_alloc(sizeof *watch);
    *watch =
        (struct watch){pending_open(pending.session, pending.call), *query, .watched = watched};
    DL_APPEND(watched->watches, watch);
    DL_APPEND2(pending.session->watches, watch, session_prev, session_next);
    return true;
}

static void watch_end(struct leader *leader, struct watch *watch)
{
    struct watched *watched = watch->watched;
    DL_DELETE(watched->watches, watch);
    DL_DELETE2(watch->pending.session->watches, watch, session_prev, session_next);
    pending_close(&watch->pending);
    free(watch);
    if (!watched->watches) {
        HASH_DEL(leader->watched, watched);
        free(watched);
    }
}

void watch_entry_applied(struct leader *leader)
{
    const struct state *state = &leader->machine->state;
    for (size_t i = 0; i < state->changes.count && leader->watched; i++) {
        const struct touched *change = &state->changes.items[i];
        struct watched *watched = NULL;
        if (change->kind == RECORD_JOB)
            HASH_FIND(hh, leader->watched, &change->id, sizeof change->id, watched);
        for (struct watch *watch = watched ? watched->watches : NULL, *next; watch; watch = next) {
            next = watch->next;
            if (must_wait(state, &watch->query))
                continue;
            struct asking asking = {.machine = leader->machine,
                                    .outlook = leader_outlook(leader),
                                    .arena = &leader->scratch};
            query_answer(&asking, watch->pending, QUERY_JOB, &watch->query);
            watch_end(leader, watch);
        }
    }
}

void watch_forget(struct leader *leader, struct session *session)
{
    for (struct watch *watch = session->watches, *next; watch; watch = next) {
        next = watch->session_next;
        watch_end(leader, watch);
    }
}
