/* Slurm counts tasks, and resources for each task, GPU or node. Allot wants the nodes, the GPUs in
 * all, and the CPUs and memory of one node. Tasks and GPUs are spread evenly. */
#include <string.h>

#include "slurm/sbatch.h"
#include "slurm/values.h"

/* As the directives and the command line have it; 0 is not said. */
struct shape {
    int64_t nodes, tasks, tasks_per_node, tasks_per_gpu;
    int64_t gpus, gpus_per_node, gpus_per_task;
    int64_t cpus_per_task, cpus_per_gpu, least_cpus;
    int64_t memory_mib, mib_per_cpu, mib_per_gpu;
    bool gpus_are_given; /* On the command line. */
};

static bool has(const struct sbatch *sbatch, enum slurm_option option)
{
    return slurm_value(&sbatch->options, option);
}

static bool check_apart(struct sbatch *sbatch, enum slurm_option one, enum slurm_option other)
{
    const struct slurm_setting *given = sbatch->options.given;
    return !has(sbatch, one) || !has(sbatch, other) ||
           FAIL(sbatch->error, ERROR_USAGE, "%s cannot go with %s", given[other].place,
                given[one].place);
}

static bool read_shape(struct sbatch *sbatch, struct shape *shape)
{
    struct slurm_options *options = &sbatch->options;
    struct error *error = sbatch->error;
    int64_t most_nodes;
    enum slurm_option per_node =
        has(sbatch, SLURM_GPUS_PER_NODE) ? SLURM_GPUS_PER_NODE : SLURM_GRES;
    if (!slurm_read_nodes(options, &shape->nodes, &most_nodes, error))
        return false;
    if (most_nodes > shape->nodes)
        slurm_warn(options, SLURM_NODES,
                   "a job has a fixed number of nodes, and this gets the least");
    return slurm_read_count(options, SLURM_NTASKS, 1, &shape->tasks, error) &&
           slurm_read_count(options, SLURM_NTASKS_PER_NODE, 1, &shape->tasks_per_node, error) &&
           slurm_read_count(options, SLURM_NTASKS_PER_GPU, 1, &shape->tasks_per_gpu, error) &&
           slurm_read_gpus(options, SLURM_GPUS, &shape->gpus, error) &&
           (per_node == SLURM_GRES || slurm_read_gpus(options, SLURM_GRES, &(int64_t){0}, error)) &&
           slurm_read_gpus(options, per_node, &shape->gpus_per_node, error) &&
           slurm_read_gpus(options, SLURM_GPUS_PER_TASK, &shape->gpus_per_task, error) &&
           slurm_read_count(options, SLURM_CPUS_PER_TASK, 1, &shape->cpus_per_task, error) &&
           slurm_read_count(options, SLURM_CPUS_PER_GPU, 1, &shape->cpus_per_gpu, error) &&
           slurm_read_count(options, SLURM_MINCPUS, 1, &shape->least_cpus, error) &&
           slurm_read_memory(options, SLURM_MEM, &shape->memory_mib, error) &&
           slurm_read_memory(options, SLURM_MEM_PER_CPU, &shape->mib_per_cpu, error) &&
           slurm_read_memory(options, SLURM_MEM_PER_GPU, &shape->mib_per_gpu, error) &&
           check_apart(sbatch, SLURM_MEM, SLURM_MEM_PER_CPU) &&
           check_apart(sbatch, SLURM_MEM, SLURM_MEM_PER_GPU) &&
           check_apart(sbatch, SLURM_MEM_PER_CPU, SLURM_MEM_PER_GPU) &&
           check_apart(sbatch, SLURM_CPUS_PER_TASK, SLURM_CPUS_PER_GPU) &&
           check_apart(sbatch, SLURM_GPUS_PER_TASK, SLURM_NTASKS_PER_GPU);
}

static int64_t whole_gpus(struct amount milli_gpus)
{
    return min_i64(divide_up(milli_gpus.value, WHOLE_GPU), SLURM_COUNT_MAX);
}

static void take_command_line(const struct draft *given, struct shape *shape)
{
    if (given->nodes.given)
        shape->nodes = min_i64(given->nodes.value, SLURM_COUNT_MAX);
    shape->gpus_are_given = given->milli_gpus.given || given->milli_gpus_per_node.given;
    if (shape->gpus_are_given) {
        shape->gpus = whole_gpus(given->milli_gpus);
        shape->gpus_per_node = whole_gpus(given->milli_gpus_per_node);
        shape->gpus_per_task = 0;
    }
}

/* The nodes that the job might get: of its first pool, or of any. */
struct survey {
    int64_t most_gpus, most_cpus;
    int64_t most_cpus_alone; /* Of a node without GPUs. */
};

static bool survey_nodes(struct sbatch *sbatch, struct survey *survey)
{
    const char *pools = sbatch->given->pool       ? sbatch->given->pool
                        : sbatch->directives.pool ? sbatch->directives.pool
                                                  : sbatch->config->pool;
    const char *pool = arena_copy(sbatch->arena, pools, strcspn(pools, ","));
    struct nodes_view view;
    if (!sbatch->read(sbatch->context, QUERY_NODES, &nodes_query_schema, &(struct nodes_query){0},
                      &nodes_view_schema, &view))
        return false;
    *survey = (struct survey){0};
    for (const struct node_view *node = view.nodes; node < view.nodes + view.n_nodes; node++) {
        int64_t *cpus = node->milli_gpus ? &survey->most_cpus : &survey->most_cpus_alone;
        if (*pool && strcmp(pool, node->pool) != 0)
            continue;
        survey->most_gpus = max_i64(survey->most_gpus, node->milli_gpus / WHOLE_GPU);
        *cpus = max_i64(*cpus, node->milli_cpus / THOUSAND);
    }
    return true;
}

/* The fewest that hold its tasks. */
static bool count_nodes_for_tasks(struct sbatch *sbatch, struct shape *shape)
{
    struct survey survey;
    if (!survey_nodes(sbatch, &survey))
        return false;
    bool is_alone = !shape->gpus && !shape->gpus_per_node && survey.most_cpus_alone;
    int64_t cpus = is_alone ? survey.most_cpus_alone : survey.most_cpus;
    int64_t fit = has(sbatch, SLURM_OVERCOMMIT) || !cpus ? shape->tasks
                                                         : cpus / max_i64(shape->cpus_per_task, 1);
    if (shape->gpus_per_task && survey.most_gpus)
        fit = min_i64(fit, survey.most_gpus / shape->gpus_per_task);
    shape->nodes = max_i64(divide_up(shape->tasks, max_i64(fit, 1)), 1);
    if (survey.most_gpus)
        shape->nodes = max_i64(shape->nodes, divide_up(shape->gpus, survey.most_gpus));
    return true;
}

static bool count_nodes(struct sbatch *sbatch, struct shape *shape)
{
    if (!shape->tasks && shape->gpus && shape->gpus_per_task)
        shape->tasks = divide_up(shape->gpus, shape->gpus_per_task);
    if (!shape->gpus && shape->tasks && !shape->gpus_per_node)
        shape->gpus = shape->tasks_per_gpu ? divide_up(shape->tasks, shape->tasks_per_gpu)
                                           : shape->tasks * shape->gpus_per_task;
    if (shape->nodes && shape->tasks && shape->tasks < shape->nodes) {
        slurm_warn(&sbatch->options, has(sbatch, SLURM_NTASKS) ? SLURM_NTASKS : SLURM_GPUS_PER_TASK,
                   "there are fewer tasks than nodes, so it gets a node for each, as in Slurm");
        shape->nodes = shape->tasks;
    }
    if (shape->nodes)
        return true;
    if (shape->tasks && shape->tasks_per_node)
        shape->nodes = divide_up(shape->tasks, shape->tasks_per_node);
    else if (shape->gpus && shape->gpus_per_node)
        shape->nodes = divide_up(shape->gpus, shape->gpus_per_node);
    else if (shape->tasks > 1 || (!shape->tasks && shape->gpus > 1))
        return count_nodes_for_tasks(sbatch, shape);
    else
        shape->nodes = 1;
    return true;
}

/* A pool of GPUs hands out nothing without one. */
static bool count_unstated_gpus(struct sbatch *sbatch, struct shape *shape)
{
    struct survey survey;
    if (!survey_nodes(sbatch, &survey))
        return false;
    bool is_exclusive = sbatch->directives.exclusive || sbatch->given->exclusive;
    if (!survey.most_gpus || (survey.most_cpus_alone && !is_exclusive))
        return true;
    shape->gpus = shape->nodes;
    if (!is_exclusive)
        words_add(&sbatch->options.warnings,
                  arena_printf(sbatch->arena,
                               "%s asks for no GPU and has no pool of CPUs to run in, so it gets, "
                               "and is charged for, one GPU on each node",
                               sbatch->given->script_path),
                  sbatch->arena);
    return true;
}

static int64_t tasks_on_a_node(const struct shape *shape)
{
    return shape->tasks ? divide_up(shape->tasks, shape->nodes)
           : shape->tasks_per_node
               ? shape->tasks_per_node
               : max_i64(shape->tasks_per_gpu * divide_up(shape->gpus, shape->nodes), 1);
}

static bool count_gpus(struct sbatch *sbatch, struct shape *shape)
{
    bool is_even = !shape->tasks || shape->tasks % shape->nodes == 0;
    if (shape->gpus_per_node && shape->gpus && shape->gpus != shape->gpus_per_node * shape->nodes &&
        !shape->gpus_are_given && has(sbatch, SLURM_GPUS))
        return FAIL(sbatch->error, ERROR_USAGE,
                    "%s: %" PRId64 " is not %" PRId64 " nodes of %" PRId64 " GPUs",
                    sbatch->options.given[SLURM_GPUS].place, shape->gpus, shape->nodes,
                    shape->gpus_per_node);
    if (shape->gpus_per_node)
        shape->gpus = shape->gpus_per_node * shape->nodes;
    else if (shape->gpus_per_task && (!shape->gpus || (!is_even && shape->gpus_per_task > 1)))
        shape->gpus = shape->gpus_per_task * tasks_on_a_node(shape) * shape->nodes;
    shape->gpus_are_given |= !shape->gpus && sbatch->given->gpu_memory_mib.given;
    return shape->gpus || shape->gpus_are_given || count_unstated_gpus(sbatch, shape);
}

static void export_count(struct sbatch *sbatch, const char *name, int64_t count)
{
    sbatch_export(sbatch, name, count ? show_decimal(count, 1).text : NULL);
}

static void describe(struct sbatch *sbatch, const struct shape *shape)
{
    export_count(sbatch, "SLURM_NTASKS", shape->tasks);
    export_count(sbatch, "SLURM_NTASKS_PER_NODE", shape->tasks_per_node);
    export_count(sbatch, "SLURM_NTASKS_PER_GPU", shape->tasks_per_gpu);
    export_count(sbatch, "SLURM_GPUS_PER_TASK", shape->gpus_per_task);
    if (!sbatch->given->milli_cpus.given) {
        export_count(sbatch, "SLURM_CPUS_PER_TASK", shape->cpus_per_task);
        export_count(sbatch, "SLURM_CPUS_PER_GPU", shape->cpus_per_gpu);
    } else if (shape->cpus_per_task) {
        export_count(
            sbatch, "SLURM_CPUS_PER_TASK",
            max_i64(sbatch->given->milli_cpus.value / THOUSAND / tasks_on_a_node(shape), 1));
    }
    bool has_memory = sbatch->given->memory_mib.given;
    export_count(sbatch, "SLURM_MEM_PER_NODE",
                 has_memory ? sbatch->given->memory_mib.value : shape->memory_mib);
    export_count(sbatch, "SLURM_MEM_PER_CPU", has_memory ? 0 : shape->mib_per_cpu);
    export_count(sbatch, "SLURM_MEM_PER_GPU", has_memory ? 0 : shape->mib_per_gpu);
    if (!shape->gpus_are_given) {
        sbatch_export(sbatch, "SLURM_GPUS", slurm_value(&sbatch->options, SLURM_GPUS));
        sbatch_export(sbatch, "SLURM_GPUS_PER_NODE",
                      slurm_value(&sbatch->options, SLURM_GPUS_PER_NODE));
        return;
    }
    export_count(sbatch, "SLURM_GPUS", has(sbatch, SLURM_GPUS) ? shape->gpus : 0);
    export_count(sbatch, "SLURM_GPUS_PER_NODE",
                 has(sbatch, SLURM_GPUS_PER_NODE) ? shape->gpus / shape->nodes : 0);
}

/* The core refuses anything near this, by name. */
static int64_t times(int64_t a, int64_t b)
{
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

static void size_nodes(struct sbatch *sbatch, const struct shape *shape)
{
    struct draft *draft = &sbatch->directives;
    int64_t gpus = divide_up(shape->gpus, shape->nodes);
    int64_t tasks = has(sbatch, SLURM_OVERCOMMIT) ? 1 : tasks_on_a_node(shape);
    int64_t cpus = max_i64(shape->cpus_per_gpu ? times(shape->cpus_per_gpu, gpus)
                                               : times(max_i64(shape->cpus_per_task, 1), tasks),
                           shape->least_cpus);
    /* Slurm's one CPU for each task is a default that sites raise for GPUs. So does Allot. */
    if (shape->cpus_per_task || shape->cpus_per_gpu || shape->least_cpus || !gpus)
        draft->milli_cpus = (struct amount){true, times(cpus, THOUSAND)};
    int64_t memory_mib = shape->mib_per_cpu   ? times(shape->mib_per_cpu, cpus)
                         : shape->mib_per_gpu ? times(shape->mib_per_gpu, gpus)
                                              : shape->memory_mib;
    draft->memory_mib = (struct amount){memory_mib > 0, memory_mib};
    draft->all_memory = (has(sbatch, SLURM_MEM) || has(sbatch, SLURM_MEM_PER_CPU)) && !memory_mib &&
                        !sbatch->given->memory_mib.given;
}

bool sbatch_translate_shape(struct sbatch *sbatch)
{
    struct shape shape = {0};
    const char *sharing = slurm_value(&sbatch->options, SLURM_EXCLUSIVE);
    if (sharing && *sharing && strcmp(sharing, "user") != 0 && strcmp(sharing, "mcs") != 0)
        return FAIL(sbatch->error, ERROR_USAGE, "%s takes user, mcs or nothing",
                    sbatch->options.given[SLURM_EXCLUSIVE].place);
    if (sharing && *sharing)
        slurm_warn(&sbatch->options, SLURM_EXCLUSIVE, "the nodes are kept from all other jobs");
    sbatch->directives.exclusive = sharing;
    if (!read_shape(sbatch, &shape))
        return false;
    take_command_line(sbatch->given, &shape);
    if (!count_nodes(sbatch, &shape) || !count_gpus(sbatch, &shape))
        return false;
    sbatch->directives.nodes =
        (struct amount){!sbatch->given->other_gpus || has(sbatch, SLURM_NODES), shape.nodes};
    sbatch->directives.milli_gpus =
        (struct amount){!shape.gpus_are_given, times(shape.gpus, WHOLE_GPU)};
    size_nodes(sbatch, &shape);
    describe(sbatch, &shape);
    return true;
}
