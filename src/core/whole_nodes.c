#include "core/whole_nodes.h"

#include "core/job.h"
#include "core/scaling.h"

struct submit whole_nodes_enlarge(const struct state *state, const struct submit *submit,
                                  const struct job *job)
{
    const struct pool *pool = state_pool(state, job->pool);
    struct submit larger = *submit;
    larger.exclusive = larger.all_memory = false;
    larger.pool = pool->name;
    larger.nodes = job->terms.nodes;

    /* Only a job as large as the largest node is sure to be alone on any that it gets. With all of
     * a node's GPUs, or in a pool without any all of its CPUs, it gets the rest in proportion. */
    struct resources most = {0};
    int64_t least_memory_mib = NODE_MEMORY_MIB_MAX;
    struct node_kind rented = {.capacity = scaling_capacity(pool),
                               .count = scaling_most_nodes(pool, &job->terms, job->constraint, 0)};
    for (size_t i = 0; i <= pool->kinds.count; i++) {
        const struct node_kind *kind = i < pool->kinds.count ? &pool->kinds.items[i] : &rented;
        struct resources capacity = kind->capacity;
        if (!kind->count || !resources_fit(terms_share(&job->terms, capacity, 0), capacity))
            continue;
        most.milli_gpus = max_i64(most.milli_gpus, capacity.milli_gpus);
        most.milli_cpus = max_i64(most.milli_cpus, capacity.milli_cpus);
        least_memory_mib = min_i64(least_memory_mib, capacity.memory_mib);
    }
    /* A whole node has all of its memory, even if nobody knows yet how much that is. */
    bool is_whole = submit->exclusive || (rented.count && !rented.capacity.memory_mib);
    if (is_whole) {
        larger.milli_gpus = most.milli_gpus * larger.nodes;
        larger.milli_cpus = most.milli_gpus ? 0 : most.milli_cpus;
    }
    if (submit->all_memory)
        larger.memory_mib = is_whole ? 0 : least_memory_mib;
    return larger;
}
