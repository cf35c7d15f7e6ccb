#include "policy/prospects.h"

#include "policy/options.h"

/* A placement, then a promise, then an estimate, and of two alike the sooner. */
static struct bid rate(const struct job *job, const struct finding *finding,
                       const struct plan *plan)
{
    struct bid bid = {.option = job->option, .prospect = PROSPECT_PROMISE};
    if (finding->cause == CAUSE_FITS) {
        for (size_t i = 0; i < plan->bids.count; i++)
            if (plan->bids.items[i].job->id == job->id)
                bid = plan->bids.items[i];
        /* The pass may have placed it as another option in the same pool. */
        if (finding->place->option != job->option)
            bid.prospect = PROSPECT_NONE;
    } else if (finding->promised_ms) {
        bid.due_ms = finding->promised_ms;
    } else {
        bid.prospect = PROSPECT_NONE;
        bid.due_ms = finding->forecast.start_ms ? finding->forecast.start_ms : INT64_MAX;
    }
    return bid;
}

void prospects_inquire(struct prospects *prospects, const struct state *state,
                       const struct outlook *outlook, const struct job *job)
{
    *prospects = (struct prospects){0};
    struct bid best = {0};
    for (int64_t option = 0; option < (job->choice ? (int64_t)job->choice->n_options : 1);
         option++) {
        if (option != job->option && job_is_committed(job))
            continue;
        size_t at = prospects->count++;
        const struct job *view = option_view(state, job, option, &prospects->arena);
        prospects->items[at].job = view;
        prospects->items[at].finding =
            policy_inquire(&prospects->items[at].plan, state, outlook, view);
        struct bid bid = rate(view, &prospects->items[at].finding, &prospects->items[at].plan);
        if (!at || bid_is_better(&bid, &best)) {
            best = bid;
            prospects->best = at;
        }
    }
}

void prospects_close(struct prospects *prospects)
{
    for (size_t i = 0; i < prospects->count; i++)
        plan_close(&prospects->items[i].plan);
    arena_close(&prospects->arena);
}
