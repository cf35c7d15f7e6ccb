#include "policy/policy.h"

#include <stdlib.h>

#include "core/scaling.h"
#include "policy/bookings.h"
#include "policy/deadlines.h"
#include "policy/drain.h"
#include "policy/filler.h"
#include "policy/growth.h"
#include "policy/guarantees.h"
#include "policy/limits.h"
#include "policy/order.h"
#include "policy/pass.h"
#include "policy/placement.h"
#include "policy/promises.h"
#include "policy/sieve.h"
#include "policy/tending.h"

void plan_close(struct plan *plan)
{
    free(plan->decisions.items);
    free(plan->bids.items);
    free(plan->ceded.items);
    arena_close(&plan->arena);
    *plan = (struct plan){0};
}

void pass_run(struct pass *pass)
{
    drain_nodes(pass);
    bookings_keep(pass);
    limits_enforce(pass);
    promises_keep(pass);
    if (guarantees_serve(pass))
        return;
    order_serve(pass, true, placement_try, sieve_admits);
    fill_idle_gpus(pass);
}

void policy_plan(struct plan *plan, const struct state *state, const struct pool *pool,
                 const struct outlook *outlook)
{
    struct pass pass;
    pass_init(&pass, plan, state, pool, outlook);
    if (expire_jobs(&pass, outlook) || tend_nodes(&pass) || tend_bookings(&pass))
        return;
    pass_run(&pass);
    if (pool_scales(pool))
        growth_plan(&pass);
}
