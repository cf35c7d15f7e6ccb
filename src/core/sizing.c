#include "core/sizing.h"

#include "core/check.h"
#include "core/rate.h"
#include "core/scaling.h"

static bool check_whole_gpus(const struct submit *submit, struct error *error)
{
    int64_t gpus = submit->milli_gpus / WHOLE_GPU;
    if (submit->milli_gpus < 0)
        return REFUSE(error, "a job cannot have %s GPUs",
                      show_decimal(submit->milli_gpus, WHOLE_GPU).text);
    if (submit->milli_gpus % WHOLE_GPU)
        return REFUSE(error,
                      "a job takes a whole number of GPUs or a part of one, and this asks for %s: "
                      "try %" PRId64 " or %" PRId64,
                      show_decimal(submit->milli_gpus, WHOLE_GPU).text, gpus, gpus + 1);
    if (gpus > POOL_GPUS_MAX)
        return REFUSE(error, "no pool could ever fit %" PRId64 " GPUs: a pool has at most %d", gpus,
                      POOL_GPUS_MAX);
    if (submit->nodes > gpus)
        return REFUSE(error,
                      "%" PRId64 " nodes need at least as many GPUs, and this asks for %" PRId64,
                      submit->nodes, gpus);
    return true;
}

static bool check_gpus(const struct submit *submit, struct error *error)
{
    if (submit->milli_gpus && !is_fraction(submit->milli_gpus))
        return check_whole_gpus(submit, error);
    if (submit->milli_gpus && submit->milli_gpus < FRACTION_MIN)
        return REFUSE(error, "the smallest part of a GPU is %s, and this asks for %s",
                      show_decimal(FRACTION_MIN, WHOLE_GPU).text,
                      show_decimal(submit->milli_gpus, WHOLE_GPU).text);
    if ((submit->milli_gpus || submit->gpu_memory_mib) && submit->nodes > 1)
        return REFUSE(error,
                      "a part of a GPU is on one node: for %" PRId64 " nodes, give --gpus %" PRId64
                      " or more",
                      submit->nodes, submit->nodes);
    return true;
}

bool sizing_check(const struct submit *submit, struct error *error)
{
    bool may_live_long = submit->launch.terminal && !submit->milli_gpus && !submit->gpu_memory_mib;
    return check_range("the number of nodes", submit->nodes, 0, GANG_NODES_MAX, error) &&
           check_range("the GPU memory in MiB", submit->gpu_memory_mib, 0, NODE_MEMORY_MIB_MAX,
                       error) &&
           check_range("the placement", submit->placement, 0, PLACEMENT_SPREAD, error) &&
           check_gpus(submit, error) &&
           check_duration("a minimum runtime", submit->min_runtime_ms, 0,
                          may_live_long ? SHELL_RUNTIME_MAX_MS : MIN_RUNTIME_MAX_MS, error);
}

bool sizing_has_unit(const struct pool *pool, const struct terms *terms)
{
    return (pool->unit == UNIT_CORES) == (!terms->milli_gpus && !terms->gpu_memory_mib);
}

int64_t terms_allowance_mib(const struct terms *terms, int64_t gpu_memory_mib)
{
    return gpu_memory_mib * min_i64(terms->milli_gpus, WHOLE_GPU) / WHOLE_GPU;
}

static bool adapt_to_cores(const struct pool *pool, struct terms *terms, struct error *error)
{
    int64_t longest_ms = max_i64(pool->shell_runtime_ms, MIN_RUNTIME_MAX_MS);
    if (terms->min_runtime_ms > longest_ms)
        return REFUSE(error,
                      "the pool \"%s\" protects a shell for at most %s: ask for less, or ask an "
                      "administrator for `allot pool set %s --shell-runtime %s`",
                      pool->name, show_duration(longest_ms).text, pool->name,
                      show_duration(terms->min_runtime_ms).text);
    terms->milli_cpus = terms->milli_cpus ? terms->milli_cpus : THOUSAND;
    terms->nodes = max_i64(terms->nodes, 1);
    return true;
}

static bool adapt_to_memory(const struct pool *pool, struct terms *terms, struct error *error)
{
    struct terms most = *terms;
    most.milli_gpus = terms->milli_gpus ? terms->milli_gpus : WHOLE_GPU;
    int64_t largest = 0, smallest_enough = 0;
    /* The last is the size that an elastic pool rents, though it may have no node now. */
    for (size_t i = 0; i <= pool->kinds.count; i++) {
        int64_t size = i < pool->kinds.count ? pool->kinds.items[i].gpu_memory_mib
                                             : pool->supply.gpu_memory_mib;
        largest = max_i64(largest, size);
        if (terms_have_gpu_memory(&most, size) && (!smallest_enough || size < smallest_enough))
            smallest_enough = size;
    }
    if (!largest)
        return REFUSE(error,
                      "no node of the pool \"%s\" has said how much memory its GPUs have: "
                      "give --gpus alone%s",
                      pool->name,
                      pool_scales(pool)
                          ? ", or ask an administrator for `allot pool scale --node-gpu-memory`"
                          : "");
    if (!smallest_enough && is_fraction(most.milli_gpus))
        return REFUSE(
            error,
            "%s of the largest GPU in the pool \"%s\" is %s, not %s: give --gpu-memory alone",
            show_decimal(most.milli_gpus, WHOLE_GPU).text, pool->name,
            show_memory(terms_allowance_mib(&most, largest)).text,
            show_memory(terms->gpu_memory_mib).text);
    if (!smallest_enough)
        return REFUSE(error, "no GPU in the pool \"%s\" has %s of memory: the largest has %s",
                      pool->name, show_memory(terms->gpu_memory_mib).text,
                      show_memory(largest).text);
    if (!terms->milli_gpus)
        terms->milli_gpus =
            max_i64(divide_up(terms->gpu_memory_mib * WHOLE_GPU, smallest_enough), FRACTION_MIN);
    return true;
}

bool sizing_adapt(const struct pool *pool, struct terms *terms, struct error *error)
{
    if (sizing_has_unit(pool, terms))
        return pool->unit == UNIT_CORES
                   ? adapt_to_cores(pool, terms, error)
                   : !terms->gpu_memory_mib || adapt_to_memory(pool, terms, error);
    if (pool->unit == UNIT_CORES)
        return REFUSE(error, "the pool \"%s\" has no GPUs: it takes jobs with --gpus 0",
                      pool->name);
    return REFUSE(
        error,
        "a job with no GPUs needs a CPU pool, and \"%s\" is a GPU pool: name one from `allot "
        "pool list`, or take a part of a GPU with its CPUs, such as --gpus 0.1",
        pool->name);
}

bool gpu_memory_admits(const struct state *state, const struct admission *admission,
                       struct error *error)
{
    const struct job *job = admission->job;
    for (size_t i = 0; job->terms.gpu_memory_mib && i < admission->n_nodes; i++) {
        const struct node *node = state_node(state, admission->nodes[i]);
        if (!terms_have_gpu_memory(&job->terms, node->gpu_memory_mib))
            return REFUSE(error, "the GPUs of the node %s have too little memory for job %" PRId64,
                          node->name, job->id);
    }
    return true;
}
