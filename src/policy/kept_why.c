#include "policy/kept_why.h"

#include "core/guarantee.h"
#include "policy/guarantees.h"

/* The other budgets' idle guarantees, and the largest of them. */
struct owners {
    const struct account *asker, *largest;
    int64_t rate, largest_rate, count;
};

static void note_owner(void *context, const struct account *account, int64_t idle)
{
    struct owners *owners = context;
    if (account_is_within(owners->asker, account))
        return;
    owners->rate += idle;
    owners->count++;
    if (idle > owners->largest_rate) {
        owners->largest = account;
        owners->largest_rate = idle;
    }
}

void kept_why_say(struct buffer *text, const struct state *state, const struct room *room,
                  const struct job *job)
{
    const struct pool *pool = state_pool(state, job->pool);
    struct owners owners = {.asker = job->account};
    guarantees_idle(&(struct idle_walk){pool, .visit = note_owner, .context = &owners});
    if (!owners.largest) {
        buffer_printf(text, "%s is kept whole for its own budget's guarantee", room->node->name);
        return;
    }
    buffer_printf(text, "the pool keeps %s for the guarantee%s of %s",
                  show_rate(owners.rate, pool->unit).text, owners.count > 1 ? "s" : "",
                  state_budget(state, owners.largest->budget)->path);
    if (owners.count > 1)
        buffer_printf(text, " and %" PRId64 " more", owners.count - 1);
    buffer_printf(
        text,
        ", in whole nodes where it can, and lends them only to work that can be stopped at once");
}
