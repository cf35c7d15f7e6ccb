#include "policy/queued_why.h"

#include "core/constraint.h"
#include "core/rate.h"
#include "core/standing.h"
#include "policy/booked_why.h"
#include "policy/grounds.h"
#include "policy/growth_story.h"
#include "policy/inquiry.h"
#include "policy/prospects.h"

static const char *const cause_labels[] = {
    [CAUSE_FITS] = "fits",          [CAUSE_NO_SHARE] = "no_share",
    [CAUSE_NODES] = "nodes",        [CAUSE_PROMISED] = "promised",
    [CAUSE_KEPT] = "kept",          [CAUSE_PROTECTION] = "protection",
    [CAUSE_STANDING] = "standing",  [CAUSE_RESOURCES] = "resources",
    [CAUSE_SHARED] = "shared_gpus", [CAUSE_NO_IDLE] = "no_idle_gpus",
};

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static struct shown amount(const struct telling *telling, int64_t rate)
{
    return show_rate(rate, terms_unit(&telling->job->terms));
}

static const char *name_of(const struct telling *telling, const struct account *account)
{
    return account->user ? state_identity(telling->state, account->user)->name
                         : state_budget(telling->state, account->budget)->path;
}

static void say_place(struct telling *telling, const struct place *place)
{
    SAY(telling->imagined ? "would start now on " : "is being placed on ");
    for (size_t i = 0; i < place->n_nodes; i++)
        say_in_list(telling, i, place->n_nodes, state_node(telling->state, place->nodes[i])->name);
    if (place->n_victims)
        SAY(", after preempting job%s ", plural((int64_t)place->n_victims));
    for (size_t i = 0; i < place->n_victims; i++)
        say_in_list(telling, i, place->n_victims, show_decimal(place->victims[i].job, 1).text);
    SAY(".");
}

static void say_standing(struct telling *telling, const struct finding *finding)
{
    SAY("%s past protection, but ", amount(telling, finding->exposed).text);
    if (finding->holder)
        SAY("%s would stand at %s with this job, which is over 0.%d times %s's %s",
            name_of(telling, finding->holder_side),
            show_standing(finding->holder_side_standing).text, OUTRANK_TENTHS,
            name_of(telling, finding->holder), show_standing(finding->holder_standing).text);
    else
        SAY("too few of them are held by jobs that it outranks");
}

static bool is_filtered(const struct finding *finding)
{
    return finding->filter && (finding->cause == CAUSE_FILTERED || finding->cause == CAUSE_NODES);
}

static void say_obstacle(struct telling *telling, const struct finding *finding)
{
    const struct job *job = telling->job;
    const char *pool = state_pool(telling->state, job->pool)->name;
    if (is_filtered(finding)) {
        finding->filter->say(&telling->text, telling->state, finding->filtered, job);
        return;
    }
    switch (finding->cause) {
    case CAUSE_NO_SHARE:
        SAY("%s has a share of 0 in the pool %s, so it runs only unallocated work",
            state_budget(telling->state, job->budget)->path, pool);
        break;
    case CAUSE_NODES:
        SAY("the pool %s has only %" PRId64 " such node%s in service", pool, finding->usable_nodes,
            plural(finding->usable_nodes));
        break;
    case CAUSE_KEPT:
        SAY(terms_allocated(&job->terms) ? "its team is over its share, and the last nodes free of "
                                           "allocated work are kept for the debug lane"
                                         : "the last idle ones are kept for allocated jobs");
        break;
    case CAUSE_STANDING:
        SAY("the pool has ");
        say_standing(telling, finding);
        break;
    case CAUSE_RESOURCES:
        SAY("where those are to be had, the %s not", terms_count_cores(&job->terms)
                                                         ? "memory beside them is"
                                                         : "CPUs or memory beside them are");
        break;
    case CAUSE_SHARED:
        SAY("the pool has %s idle, but %s is in pieces on shared GPUs, the largest %s",
            show_decimal(finding->idle, WHOLE_GPU).text,
            finding->idle_in_gaps == finding->idle
                ? "all"
                : show_decimal(finding->idle_in_gaps, WHOLE_GPU).text,
            show_decimal(finding->widest_gap, WHOLE_GPU).text);
        break;
    case CAUSE_NO_IDLE:
        SAY("as unallocated work it gets only idle ones, of which there are %s%s",
            show_decimal(finding->idle, WHOLE_GPU).text,
            finding->idle >= terms_rate(&job->terms) ? ", too scattered" : "");
        break;
    default:
        SAY("the pool has %s idle, ", show_decimal(finding->idle, WHOLE_GPU).text);
        if (finding->unallocated)
            SAY("%s in unallocated use, ", show_decimal(finding->unallocated, WHOLE_GPU).text);
        SAY("%s past protection and %s protected", show_decimal(finding->exposed, WHOLE_GPU).text,
            show_decimal(finding->protected, WHOLE_GPU).text);
    }
}

static void say_who_is_ahead(struct telling *telling, const struct finding *finding)
{
    if (!finding->ahead) {
        SAY("No job is ahead of it");
        return;
    }
    SAY("%" PRId64 " job%s ahead of it", finding->ahead, finding->ahead == 1 ? " is" : "s are");
    if (!finding->leader)
        SAY(", from its own user");
    else if (!terms_allocated(&telling->job->terms))
        SAY(", as it is %s's turn before %s's", name_of(telling, finding->leader),
            name_of(telling, finding->leader_side));
    else
        SAY(", as %s stands at %s against %s's %s", name_of(telling, finding->leader),
            show_standing(finding->leader_standing).text, name_of(telling, finding->leader_side),
            show_standing(finding->leader_side_standing).text);
}

static void say_start(struct telling *telling, const struct finding *finding)
{
    static const char *const unpromised[] = {
        [PROMISE_BUDGET_HAS_ONE] = " (another job has its team's one promise)",
        [PROMISE_NOT_ITS_TURN] = " (another job is first in line for its team's one promise)",
        [PROMISE_POOL_IS_FULL] = " (the pool has made all the promises that it may)",
        [PROMISE_NO_NODES] = " (it may claim too few nodes for a promise)",
    };
    const struct forecast *forecast = &finding->forecast;
    if (finding->promised_ms)
        SAY("; it %s promised a start within %s", telling->imagined ? "would be" : "is",
            until(telling, finding->promised_ms).text);
    else if (finding->cause == CAUSE_NO_SHARE || finding->cause == CAUSE_NODES ||
             finding->cause == CAUSE_KEPT)
        SAY("; it starts when that changes");
    else if (forecast->start_ms > telling->now_ms)
        SAY("; its estimated start is in %s%s", until(telling, forecast->start_ms).text,
            finding->ahead ? " if they leave it the room" : "");
    else if ((finding->cause == CAUSE_PROTECTION ||
              (finding->cause == CAUSE_SHARED && terms_allocated(&telling->job->terms))) &&
             forecast->soonest_ms)
        SAY("; enough protections end in %s, and it starts then if standings have turned, or else "
            "when a job ends",
            until(telling, forecast->soonest_ms).text);
    else if (finding->cause == CAUSE_NO_IDLE && finding->idle >= terms_rate(&telling->job->terms))
        SAY("; it starts when a running job ends, or smaller ones can be moved");
    else
        SAY("; it starts when a running job ends");
    if (!finding->promised_ms && finding->cause != CAUSE_NODES && unpromised[finding->promise])
        SAY("%s", unpromised[finding->promise]);
    SAY(".");
}

static void say_remedy(struct telling *telling, const struct finding *finding)
{
    const struct terms *terms = &finding->remedy_terms;
    if (finding->remedy == REMEDY_NONE)
        SAY(" No smaller or shorter request would start now.");
    else if (finding->remedy == REMEDY_PRIORITY)
        SAY(" With --priority %" PRId64 " it would start now, in place of one of its owner's jobs.",
            terms->priority);
    else if (finding->remedy == REMEDY_ANYWHERE)
        SAY(" Without %s it would start now.", !job_within(telling->job) ? "--require"
                                               : telling->job->constraint->n_require
                                                   ? "--require and --within"
                                                   : "--within");
    else if (finding->remedy == REMEDY_SMALLER && terms_count_cores(terms))
        SAY(" With --cpus %s it would start now.", show_decimal(terms->milli_cpus, THOUSAND).text);
    else if (finding->remedy == REMEDY_SMALLER)
        SAY(" With --gpus %s it would start now.", show_decimal(terms->milli_gpus, WHOLE_GPU).text);
    else
        SAY(" With --min-runtime %s it would start now.",
            show_duration(terms->min_runtime_ms).text);
}

static void say_option(struct telling *telling, const struct job *job)
{
    const struct pool *pool = state_pool(telling->state, job->pool);
    SAY("%s in %s", show_rate(terms_rate(&job->terms), pool->unit).text, pool->name);
}

static void say_options(struct telling *telling, const struct prospects *prospects)
{
    const struct job *best = prospects->items[prospects->best].job;
    if (prospects->items[prospects->best].finding.cause == CAUSE_FITS) {
        SAY(" That is its option of ");
        say_option(telling, best);
        SAY(".");
        return;
    }
    if (job_is_committed(best))
        SAY(" Jobs have been stopped for this option, so it takes no other.");
    for (size_t i = 0; i < prospects->count; i++) {
        const struct finding *finding = &prospects->items[i].finding;
        if (i == prospects->best)
            continue;
        telling->job = prospects->items[i].job;
        SAY(telling->imagined ? " It would also wait for " : " It also waits for ");
        say_option(telling, telling->job);
        SAY(": ");
        if (finding->gate)
            SAY("%s", finding->gate_reason);
        else
            say_obstacle(telling, finding);
        SAY(".");
    }
}

static void say_request(struct telling *telling)
{
    const struct job *job = telling->job;
    SAY("%s for %s on %" PRId64 " node%s", telling->imagined ? "would wait" : "is waiting",
        amount(telling, terms_rate(&job->terms)).text, job->terms.nodes, plural(job->terms.nodes));
    if (job->choice)
        SAY(" of %s", state_pool(telling->state, job->pool)->name);
    if (job->constraint) {
        SAY(" ");
        constraint_describe(job->constraint, &telling->text);
    }
    SAY(": ");
}

static void explain_blocked(struct telling *telling, const struct outlook *outlook,
                            const struct finding *finding, struct explanation *explanation)
{
    const struct job *job = telling->job;
    if (finding->cause >= CAUSE_PROMISED && finding->cause != CAUSE_KEPT)
        explanation->estimated_start_ms =
            finding->promised_ms ? finding->promised_ms : finding->forecast.start_ms;
    say_request(telling);
    size_t begun = telling->text.size;
    struct growth_story story =
        growth_explain(telling->state, outlook, job, finding, telling->arena);
    if (finding->gate)
        SAY("%s", finding->gate_reason);
    else if (job->terms.booking)
        booked_job_explain(&telling->text, telling->state, job, telling->now_ms, explanation);
    else if (story.is_all)
        SAY("%s", story.clause);
    else
        say_obstacle(telling, finding);
    explanation->obstacle = arena_copy_text(telling->arena, buffer_text(&telling->text) + begun);
    SAY(".");
    if (story.is_all) {
        explanation->cause = story.cause;
        explanation->estimated_start_ms = story.start_ms;
    } else if (!finding->gate && !job->terms.booking) {
        SAY(" ");
        say_who_is_ahead(telling, finding);
        say_start(telling, finding);
        if (story.cause)
            SAY(" As for new nodes, %s.", story.clause);
    }
    if (!story.is_all || finding->remedy)
        say_remedy(telling, finding);
}

void explain_queued(struct telling *telling, const struct outlook *outlook,
                    struct explanation *explanation)
{
    struct prospects prospects;
    prospects_inquire(&prospects, telling->state, outlook, telling->job);
    const struct job *job = telling->job = prospects.items[prospects.best].job;
    struct finding finding = prospects.items[prospects.best].finding;
    explanation->cause = finding.gate            ? finding.gate->cause
                         : is_filtered(&finding) ? finding.filter->cause
                                                 : cause_labels[finding.cause];
    explanation->promised_start_ms = finding.promised_ms;
    if (job->attempts)
        SAY("was requeued: %s. It ", job->reason);
    if (finding.cause == CAUSE_FITS) {
        explanation->estimated_start_ms = telling->now_ms;
        say_place(telling, finding.place);
    } else {
        explain_blocked(telling, outlook, &finding, explanation);
    }
    if (job->choice)
        say_options(telling, &prospects);
    telling->job = job_principal(job);
    prospects_close(&prospects);
}
