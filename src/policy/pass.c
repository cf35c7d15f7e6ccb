#include "policy/pass.h"

#include "core/account.h"
#include "core/contract.h"
#include "core/guarantee.h"
#include "core/standing.h"
#include "policy/grounds.h"
#include "policy/keep.h"
#include "policy/options.h"

void pass_init(struct pass *pass, struct plan *plan, const struct state *state,
               const struct pool *pool, const struct outlook *outlook)
{
    ALLOT_ASSERT(outlook->now_ms >= state->cluster.now_ms);
    plan->decisions.count = plan->bids.count = 0;
    plan->wake_ms = 0;
    plan->is_cut_short = false;
    arena_reset(&plan->arena);
    *pass = (struct pass){
        .state = state,
        .pool = pool,
        .now_ms = outlook->now_ms,
        .slide_ms = window_next_slide_ms(pool->window_ms, outlook->now_ms + DRIFT_MIN_MS),
        .plan = plan,
        .arena = &plan->arena,
        .tallies = ARENA_NEW(&plan->arena, struct tally *, state->accounts.count + 1),
        .turn = state->cluster.last_turn,
        .promises = pool->n_promised,
    };
    rooms_init(&pass->rooms, pass->arena, state, pool, outlook);
    keep_init(pass);
    for (size_t i = 0; i < pool->n_promised; i++)
        pass_tally(pass, account_top(pool->promised[i]->account))->promised = true;
}

struct tally *pass_tally(struct pass *pass, const struct account *account)
{
    struct tally **tally = &pass->tallies[account->index];
    if (!*tally) {
        *tally = ARENA_NEW(pass->arena, struct tally, 1);
        **tally = (struct tally){
            .account = account,
            .load = account_load(account, pass->pool, pass->now_ms),
            .unallocated = account->holdings.unallocated,
            .debug = account->holdings.debug,
            .turn = account->turn,
        };
    }
    return *tally;
}

void pass_wake_at(struct pass *pass, int64_t at_ms)
{
    ALLOT_ASSERT(at_ms > pass->now_ms);
    if (!pass->plan->wake_ms || at_ms < pass->plan->wake_ms)
        pass->plan->wake_ms = at_ms;
}

bool pass_may_stop(struct pass *pass, const struct job *job)
{
    if (job->attempt->exposed && job->attempt->protected_until_ms > pass->now_ms)
        pass_wake_at(pass, job->attempt->protected_until_ms);
    return contract_allows_stop(job, pass->now_ms);
}

bool pass_has_kept(const struct pass *pass, const struct job *job)
{
    for (size_t i = 0; job->pledge && i < pass->n_kept; i++)
        if (pass->kept[i] == job)
            return true;
    return false;
}

const int64_t *pass_node_ids(struct pass *pass, struct room *const *rooms, int64_t count)
{
    int64_t *ids = ARENA_NEW(pass->arena, int64_t, count);
    for (int64_t i = 0; i < count; i++)
        ids[i] = rooms[i]->node->id;
    return ids;
}

static void release_promise(struct pass *pass, const struct job *job)
{
    for (size_t i = 0; i < job->pledge->n_nodes; i++)
        room_promise(&pass->rooms, room_of(&pass->rooms, job->pledge->nodes[i]), NULL, 0);
    pass_tally(pass, account_top(job->account))->promised = false;
    pass->promises--;
    pass->kept[pass->n_kept++] = job;
}

void pass_count_added(struct pass *pass, const struct job *job)
{
    for (const struct account *account = job->account; account && !job->pledge;
         account = account->parent) {
        struct tally *tally = pass_tally(pass, account);
        tally->added += terms_rate(&job->terms);
        if (!terms_allocated(&job->terms) || job->terms.booking)
            continue;
        tally->added_firm += terms_rate(&job->terms);
        tally->added_rounding += terms_rounding(&job->terms);
    }
}

static void count_stopped(struct pass *pass, const struct job *job)
{
    for (const struct account *account = job->account; account; account = account->parent)
        pass_tally(pass, account)->stopped += terms_rate(&job->terms);
}

void pass_count(struct pass *pass, const struct job *job, bool debug)
{
    const struct terms *terms = &job->terms;
    pass_count_added(pass, job);
    pass->turn++;
    for (const struct account *account = job->account; account; account = account->parent) {
        struct tally *tally = pass_tally(pass, account);
        tally->load += terms->booking ? 0 : terms_rate(terms) * terms->min_runtime_ms;
        tally->unallocated += terms_allocated(terms) ? 0 : terms_rate(terms);
        tally->debug += debug ? terms_rate(terms) : 0;
        tally->turn = pass->turn;
    }
}

void pass_place(struct pass *pass, const struct job *job, const struct site *site)
{
    const struct terms *terms = &job->terms;
    bool debug = false;
    for (size_t i = 0; i < site->n_victims; i++)
        debug |= site->victims[i].ground == GROUND_DEBUG;
    for (int64_t rank = 0; rank < terms->nodes; rank++)
        room_admit(&pass->rooms, site->rooms[rank], terms, rank, site->room_by_ms);
    for (size_t i = 0; pass->state->limited.count && i < site->n_victims; i++)
        count_stopped(pass, job_table_get(&pass->state->jobs, site->victims[i].job));
    pass_count(pass, job, debug);
    if (job->pledge)
        release_promise(pass, job);

    struct place place = {job->id,
                          pass_node_ids(pass, site->rooms, terms->nodes),
                          (size_t)terms->nodes,
                          site->victims,
                          site->n_victims,
                          job->option};
    options_bid(pass, job, prospect_of(pass, site), 0);
    VECTOR_PUSH(&pass->plan->decisions, (struct decision){COMMAND_PLACE, {.place = place}});
}

void pass_stop(struct pass *pass, const struct job *job, enum outcome outcome, int64_t for_job)
{
    struct stop stop = {job->id, job->attempt->number, outcome, for_job};
    count_stopped(pass, job);
    rooms_take(&pass->rooms, job);
    VECTOR_PUSH(&pass->plan->decisions, (struct decision){COMMAND_STOP, {.stop = stop}});
}
