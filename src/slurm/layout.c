#include "slurm/layout.h"

#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "base/text.h"
#include "slurm/claims.h"
#include "slurm/hostlist.h"
#include "slurm/step.h"
#include "slurm/values.h"

enum { NODE_FILE_BYTES_MAX = 1 << 20, NO_BOARD = -1 };

static bool read_names(const struct slurm_options *options, enum slurm_option option,
                       struct words *names, struct error *error)
{
    const char *list = slurm_value(options, option);
    struct buffer file = {0};
    bool ok = !list || (strchr(list, '/')
                            ? file_read(list, NODE_FILE_BYTES_MAX, &file, error) &&
                                  hostlist_expand(buffer_text(&file), names, options->arena, error)
                            : hostlist_expand(list, names, options->arena, error));
    buffer_close(&file);
    return ok || slurm_blame(options, option, error);
}

/* By the name in the job's list, or by Allot's name for the node. */
static size_t find_rank(const struct allocation *allocation, const char *name)
{
    size_t rank = 0;
    while (rank < allocation->hosts.count && strcmp(allocation->hosts.items[rank], name) != 0 &&
           strcmp(allocation->assignment.fellows[rank].node, name) != 0)
        rank++;
    return rank;
}

static bool read_wishes(struct layout *layout, const struct slurm_options *options,
                        int64_t *required, int64_t *usable, struct error *error)
{
    const struct allocation *allocation = layout->allocation;
    size_t count = allocation->hosts.count;
    struct words wanted = {0}, unwanted = {0};
    int64_t first;
    if (!read_names(options, SLURM_NODELIST, &wanted, error) ||
        !read_names(options, SLURM_EXCLUDE, &unwanted, error) ||
        !slurm_read_count(options, SLURM_RELATIVE, 0, &first, error))
        return false;
    layout->wishes = arena_alloc(layout->arena, (count + 1) * sizeof *layout->wishes);
    for (size_t rank = 0; rank < count && (int64_t)rank < first; rank++)
        layout->wishes[rank] = NODE_EXCLUDED;
    for (size_t i = 0; i < unwanted.count; i++)
        layout->wishes[find_rank(allocation, unwanted.items[i])] = NODE_EXCLUDED;
    *required = *usable = 0;
    for (size_t i = 0; i < wanted.count && (!layout->tasks || *required < layout->tasks); i++) {
        size_t rank = find_rank(allocation, wanted.items[i]);
        if (rank == count || layout->wishes[rank] == NODE_EXCLUDED)
            return REFUSE(error, "--nodelist: %.64s is %s", wanted.items[i],
                          rank == count ? "not one of the job's nodes" : "also excluded");
        *required += layout->wishes[rank] != NODE_REQUIRED;
        layout->wishes[rank] = NODE_REQUIRED;
    }
    for (size_t rank = 0; rank < count; rank++)
        *usable += layout->wishes[rank] != NODE_EXCLUDED;
    return true;
}

static bool count_nodes(struct layout *layout, struct slurm_options *options, struct error *error)
{
    int64_t least, most, per_node, required, usable;
    bool is_stated = slurm_value(options, SLURM_NODES);
    slurm_options_inherit(options, SLURM_NODES, "SLURM_JOB_NUM_NODES", false);
    slurm_options_inherit(options, SLURM_NTASKS, "SLURM_NTASKS", false);
    slurm_options_inherit(options, SLURM_NTASKS, "SLURM_NPROCS", false);
    slurm_options_inherit(options, SLURM_NTASKS_PER_NODE, "SLURM_NTASKS_PER_NODE", false);
    if (!slurm_read_nodes(options, &least, &most, error) ||
        !slurm_read_count(options, SLURM_NTASKS, 1, &layout->tasks, error) ||
        !slurm_read_count(options, SLURM_NTASKS_PER_NODE, 1, &per_node, error) ||
        !read_wishes(layout, options, &required, &usable, error))
        return false;
    if (!usable || (is_stated && least > usable))
        return REFUSE(error, "Only allocated %" PRId64 " nodes asked for %" PRId64, usable, least);
    if (is_stated && required > most)
        return REFUSE(error, "--nodelist names more nodes than --nodes allows");
    int64_t nodes = max_i64(most ? min_i64(most, usable) : usable, required);
    if (layout->tasks && layout->tasks < nodes) {
        if (layout->tasks < least && !required)
            words_add(&options->warnings,
                      arena_printf(layout->arena,
                                   "can't run %" PRId64 " processes on %" PRId64
                                   " nodes, setting nnodes to %" PRId64,
                                   layout->tasks, least, layout->tasks),
                      layout->arena);
        nodes = layout->tasks;
    }
    if (!layout->tasks)
        layout->tasks = nodes * max_i64(per_node, 1);
    else if (per_node && divide_up(layout->tasks, nodes) > per_node)
        words_add(&options->warnings,
                  arena_printf(layout->arena,
                               "can't honor --ntasks-per-node set to %" PRId64 " with %" PRId64
                               " tasks on %" PRId64 " nodes. Ignoring --ntasks-per-node.",
                               per_node, layout->tasks, nodes),
                  layout->arena);
    layout->n_nodes = nodes;
    return divide_up(layout->tasks, nodes) <= STEP_NODE_TASKS_MAX ||
           REFUSE(error, "a step has at most %d tasks on a node", STEP_NODE_TASKS_MAX);
}

static bool read_gpu_map(struct layout *layout, const char *list, struct error *error)
{
    char *rest = arena_copy_text(layout->arena, list);
    layout->gpu_map = ARENA_NEW(layout->arena, int64_t, strlen(list) + 1);
    for (const char *item; (item = strsep(&rest, ","));)
        if (!parse_integer(item, 0, NODE_GPUS_MAX, &layout->gpu_map[layout->n_gpu_map++], error))
            return false;
    return true;
}

static bool read_binding(struct layout *layout, const struct slurm_options *options,
                         struct error *error)
{
    const char *text = slurm_value(options, SLURM_GPU_BIND), *value;
    layout->bound_gpus = layout->tasks_per_gpu ? 1 : layout->gpus_per_task;
    layout->bound_tasks = max_i64(layout->tasks_per_gpu, 1);
    if (!text)
        return true;
    text = text_after(text, "verbose,") ? text_after(text, "verbose,") : text;
    layout->bound_gpus = text_after(text, "single:") ? 1 : 0;
    layout->bound_tasks = 1;
    bool ok = true;
    if ((value = text_after(text, "single:")))
        ok = parse_integer(value, 1, SLURM_COUNT_MAX, &layout->bound_tasks, error);
    else if ((value = text_after(text, "per_task:")))
        ok = parse_integer(value, 1, NODE_GPUS_MAX, &layout->bound_gpus, error);
    else if ((value = text_after(text, "map_gpu:")))
        ok = read_gpu_map(layout, value, error);
    else if (strcmp(text, "none") != 0 && strcmp(text, "closest") != 0)
        ok = FAIL(error, ERROR_USAGE,
                  "\"%.64s\" is not supported: use none, single:N, per_task:N or map_gpu:LIST",
                  text);
    return ok || slurm_blame(options, SLURM_GPU_BIND, error);
}

static bool count_gpus(struct layout *layout, struct slurm_options *options, struct error *error)
{
    enum slurm_option per_node =
        slurm_value(options, SLURM_GRES) ? SLURM_GRES : SLURM_GPUS_PER_NODE;
    layout->counts_gpus = slurm_value(options, per_node) || slurm_value(options, SLURM_GPUS);
    if (!layout->counts_gpus)
        slurm_options_inherit(options, SLURM_GPUS_PER_TASK, "SLURM_GPUS_PER_TASK", false);
    layout->counts_gpus |= slurm_value(options, SLURM_GPUS_PER_TASK) != NULL;
    slurm_options_inherit(options, SLURM_NTASKS_PER_GPU, "SLURM_NTASKS_PER_GPU", false);
    slurm_options_inherit(options, SLURM_GPU_BIND, "SLURM_GPU_BIND", false);
    return slurm_read_gpus(options, per_node, &layout->gpus_per_node, error) &&
           slurm_read_gpus(options, SLURM_GPUS, &layout->gpus, error) &&
           slurm_read_gpus(options, SLURM_GPUS_PER_TASK, &layout->gpus_per_task, error) &&
           slurm_read_count(options, SLURM_NTASKS_PER_GPU, 1, &layout->tasks_per_gpu, error) &&
           read_binding(layout, options, error);
}

/* A job that counted its tasks and not its CPUs has more of those than Slurm would have given it.
 * Its steps still run only that many tasks at a time, which scripts rely on. */
static int64_t cpus_to_share(const struct layout *layout, size_t rank, int64_t needed)
{
    const struct allocation *allocation = layout->allocation;
    int64_t tasks = variable_number("SLURM_NTASKS");
    if (!tasks || getenv(CPUS_VARIABLE))
        return max_i64(allocation_cpus(allocation, rank), layout->overcommits ? needed : 0);
    return max_i64(spread(tasks, (int64_t)allocation->hosts.count, (int64_t)rank), needed);
}

/* Makes the rank the step's node of that number, if it has the room. */
static bool take_node(struct layout *layout, int board, size_t rank, int64_t number,
                      const char **shortage)
{
    struct layout_node *node = &layout->nodes[number];
    int64_t job_gpus = allocation_gpus(layout->allocation, rank);
    node->rank = rank;
    node->tasks = spread(layout->tasks, layout->n_nodes, number);
    node->n_gpus = !layout->counts_gpus    ? job_gpus
                   : layout->gpus_per_node ? layout->gpus_per_node
                   : layout->gpus          ? spread(layout->gpus, layout->n_nodes, number)
                                           : layout->gpus_per_task * node->tasks;
    int64_t needed = layout->overcommits ? 1 : node->tasks * max_i64(layout->cpus_per_task, 1);
    int64_t cpus = cpus_to_share(layout, rank, needed);
    node->cpus = layout->exact ? needed : allocation_cpus(layout->allocation, rank);
    if (needed > cpus || node->n_gpus > job_gpus) {
        *shortage = needed > cpus ? "processors" : "GPUs";
        return false;
    }
    for (int64_t i = 0; i < node->n_gpus; i++)
        node->gpus[i] = i;
    if (board == NO_BOARD || layout->overlaps)
        return true;
    if ((layout->exact ? claims_take(board, rank, CLAIM_CPUS, needed, cpus, NULL)
                       : claims_take_all(board, rank, CLAIM_CPUS)) &&
        (!layout->counts_gpus ||
         claims_take(board, rank, CLAIM_GPUS, node->n_gpus, job_gpus, node->gpus)))
        return true;
    claims_drop_node(board, rank);
    return false;
}

static bool take_nodes(struct layout *layout, int board, const char **shortage)
{
    size_t count = layout->allocation->hosts.count;
    int64_t taken = 0, required = 0;
    for (size_t rank = 0; rank < count; rank++)
        required += layout->wishes[rank] == NODE_REQUIRED;
    for (size_t rank = 0; rank < count && taken < layout->n_nodes; rank++) {
        if (layout->wishes[rank] == NODE_REQUIRED) {
            if (!take_node(layout, board, rank, taken++, shortage))
                return false;
            required--;
        } else if (layout->wishes[rank] == NODE_ALLOWED && taken + required < layout->n_nodes) {
            taken += take_node(layout, board, rank, taken, shortage);
        }
    }
    return taken == layout->n_nodes;
}

bool layout_plan(struct layout *layout, const struct allocation *allocation,
                 struct slurm_options *options, struct error *error)
{
    *layout = (struct layout){.allocation = allocation, .arena = options->arena};
    slurm_options_inherit(options, SLURM_CPUS_PER_TASK, "SRUN_CPUS_PER_TASK", false);
    slurm_options_inherit(options, SLURM_DISTRIBUTION, "SLURM_DISTRIBUTION", false);
    if (!count_nodes(layout, options, error) || !count_gpus(layout, options, error) ||
        !slurm_read_count(options, SLURM_CPUS_PER_TASK, 1, &layout->cpus_per_task, error) ||
        !slurm_read_distribution(options, &layout->cyclic, error))
        return false;
    layout->exact = layout->cpus_per_task || slurm_value(options, SLURM_EXACT) ||
                    slurm_value(options, SLURM_EXCLUSIVE) || getenv("SLURM_EXACT");
    layout->overlaps = slurm_value(options, SLURM_OVERLAP) || getenv("SLURM_OVERLAP");
    layout->overcommits = slurm_value(options, SLURM_OVERCOMMIT) || getenv("SLURM_OVERCOMMIT");
    layout->nodes = ARENA_NEW(layout->arena, struct layout_node, layout->n_nodes);
    int64_t most_gpus = 0;
    for (size_t rank = 0; rank < allocation->hosts.count; rank++)
        most_gpus = max_i64(most_gpus, allocation_gpus(allocation, rank));
    for (int64_t i = 0; i < layout->n_nodes; i++)
        layout->nodes[i].gpus = ARENA_NEW(layout->arena, int64_t, most_gpus);
    const char *shortage = "nodes";
    return take_nodes(layout, NO_BOARD, &shortage) ||
           REFUSE(error,
                  "Unable to create step for job %" PRId64 ": More %s requested than permitted",
                  allocation->assignment.job, shortage);
}

bool layout_place(struct layout *layout, int board)
{
    const char *shortage;
    claims_begin(board);
    bool placed = take_nodes(layout, board, &shortage);
    claims_end(board, placed);
    return placed;
}

int64_t layout_task_id(const struct layout *layout, int64_t node, int64_t local)
{
    int64_t nodes = layout->n_nodes;
    return layout->cyclic
               ? local * nodes + node
               : node * (layout->tasks / nodes) + min_i64(node, layout->tasks % nodes) + local;
}

const int64_t *layout_task_gpus(const struct layout *layout, int64_t node, int64_t local,
                                size_t *count)
{
    const struct layout_node *place = &layout->nodes[node];
    int64_t size = min_i64(layout->n_gpu_map ? 1 : layout->bound_gpus, place->n_gpus);
    *count = (size_t)(size ? size : place->n_gpus);
    if (!size)
        return place->gpus;
    int64_t group = layout->n_gpu_map ? layout->gpu_map[(size_t)local % layout->n_gpu_map]
                                      : local / layout->bound_tasks;
    return place->gpus + group % (place->n_gpus / size) * size;
}
