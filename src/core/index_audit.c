#include "core/index_audit.h"

#include <stdlib.h>
#include <string.h>

#include "core/expect.h"
#include "core/form.h"
#include "core/occupancy.h"
#include "core/queue.h"

#define AUDIT_ERROR error

static bool audit_lane(const struct queue *queue, struct error *error)
{
    const struct account *user = queue->key.account;
    bool allocated = terms_allocated(&queue->key.terms);
    struct form_key key = {queue->key.terms, queue->key.resuming};
    key.terms.priority = 0;
    EXPECT(queue->lane < user->lanes[allocated].count, "job", queue->jobs->id);
    const struct lane *lane = &user->lanes[allocated].items[queue->lane];
    EXPECT(lane->queue == queue && lane->priority == queue->key.terms.priority &&
               lane->form == (queue->form ? queue->form->number : 0) &&
               lane->outline == (queue->form ? queue->form->outline->number : 0),
           "job", queue->jobs->id);
    const struct lane_summary *summary = &user->summary;
    EXPECT(lane->tag == (queue->form ? queue->form->outline->tag : 0) &&
               (!allocated ||
                (lane->priority <= summary->priority &&
                 tags_have(lane_is_plain(lane) ? &summary->plain : &summary->special, lane->tag))),
           "job", queue->jobs->id);
    EXPECT(!queue->inserted || queue->inserted->queue == queue, "job", queue->jobs->id);
    EXPECT(!queue->form || memcmp(&queue->form->key, &key, sizeof key) == 0, "job",
           queue->jobs->id);
    return true;
}

/* `uses` is by number, and zero. */
static bool audit_queues(const struct state *state, int64_t *uses, struct error *error)
{
    size_t lanes = 0;
    for (size_t i = 0; i < state->accounts.count; i++)
        lanes +=
            state->accounts.items[i]->lanes[0].count + state->accounts.items[i]->lanes[1].count;
    for (const struct queue *queue = state->queues; queue; queue = queue->hh.next) {
        if (queue->key.terms.booking)
            continue;
        if (!audit_lane(queue, error))
            return false;
        lanes--;
        uses[queue->form ? queue->form->number : 0]++;
    }
    EXPECT(!lanes, "lanes:", lanes);
    for (const struct form *form = state->forms; form; form = form->hh.next)
        uses[form->outline->number] += form->outline != form;
    for (const struct form *form = state->forms; form; form = form->hh.next)
        EXPECT(form->uses && uses[form->number] == form->uses, "form", form->number);
    for (size_t i = 0; i < state->spare_forms.count; i++)
        EXPECT(!uses[state->spare_forms.items[i]]++, "form", state->spare_forms.items[i]);
    return true;
}

static bool audit_tags(const struct state *state, struct error *error)
{
    struct tags left = state->tags;
    for (const struct form *form = state->forms; form; form = form->hh.next) {
        EXPECT(!form->tag || tags_have(&left, form->tag), "form", form->number);
        tags_remove(&left, form->tag);
    }
    EXPECT(tags_are_among(&left, &(struct tags){0}), "tags, of forms:", HASH_COUNT(state->forms));
    return true;
}

static bool is_stoppable(const struct job *job)
{
    const struct attempt *attempt = job->attempt;
    return attempt && attempt->launch_ms && !attempt->outcome &&
           (attempt->exposed || !terms_allocated(&job->terms));
}

static bool audit_stoppable(const struct state *state, struct error *error)
{
    int64_t unlisted = 0;
    for (const struct job *job = job_table_next(&state->jobs, 0); job;
         job = job_table_next(&state->jobs, job->id))
        unlisted += is_stoppable(job);
    for (size_t i = 0; i < 2 * state->accounts.count; i++) {
        const struct account *user = state->accounts.items[i / 2];
        for (const struct job *job = user->stoppable[i % 2]; job; job = job->next, unlisted--) {
            EXPECT(is_stoppable(job) && job->account == user &&
                       terms_allocated(&job->terms) == i % 2,
                   "job", job->id);
            EXPECT(!job->next || job->next->terms.priority >= job->terms.priority, "job", job->id);
        }
    }
    EXPECT(!unlisted, "jobs that may be stopped:", unlisted);
    return true;
}

static bool audit_holder(const struct node *node, struct error *error)
{
    bool is_found = !node->held_until_ms && !node->holder;
    int64_t anchors = 0, anchors_ms = 0;
    for (size_t i = 0; i < node->members.count; i++) {
        const struct job *job = node->members.items[i]->job;
        int64_t until_ms = occupancy_held_until_ms(job);
        EXPECT(until_ms <= node->held_until_ms, "node", node->id);
        is_found |= until_ms && until_ms == node->held_until_ms && job->account == node->holder;
        if (terms_allocated(&job->terms) && !job->attempt->outcome) {
            anchors++;
            anchors_ms += occupancy_anchor_ms(job);
        }
    }
    EXPECT(is_found && anchors == node->anchors && anchors_ms == node->anchors_ms, "node",
           node->id);
    return true;
}

bool indexes_audit(const struct state *state, struct error *error)
{
    int64_t *uses = must_alloc(forms_numbered(state) * sizeof *uses);
    bool ok = audit_queues(state, uses, error) && audit_tags(state, error) &&
              audit_stoppable(state, error);
    free(uses);
    for (size_t i = 0; ok && i < state->nodes.count; i++)
        ok = audit_holder(state->nodes.items[i], error);
    return ok;
}
