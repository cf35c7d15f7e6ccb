/* The scenarios' words for shared GPUs, placement and CPU pools. */
#include "tests/unit/core/play.h"
#include "tests/unit/unit.h"

static int64_t read_memory(struct play *play, const char *name)
{
    int64_t mib = 0;
    const char *text = play_option(play, name);
    assert_true(!text || parse_memory(text, &mib, &play->lab.error));
    return mib;
}

static int64_t read_placement(const struct play *play)
{
    return label_find(placement_labels, play_text(play, "placement", "usual"));
}

static void read_options(struct play *play, struct submit *submit)
{
    int64_t milli_gpus;
    if (parse_decimal(play_text(play, "gpus", ""), WHOLE_GPU, &milli_gpus, &(struct error){0}))
        submit->milli_gpus = milli_gpus;
    submit->gpu_memory_mib = read_memory(play, "gpu-memory");
    if (submit->gpu_memory_mib && !play_option(play, "gpus"))
        submit->milli_gpus = 0;
    submit->placement = read_placement(play);
}

static void read_update(struct play *play, struct update *update)
{
    update->fields |= (play_option(play, "gpu-memory") ? UPDATE_GPU_MEMORY : 0) |
                      (play_option(play, "placement") ? UPDATE_PLACEMENT : 0);
}

static void read_pool(struct play *play, struct pool_set *set)
{
    set->has_unit = play_option(play, "unit");
    set->unit = label_find(unit_labels, play_text(play, "unit", "gpus"));
    set->placement = read_placement(play);
    set->shell_runtime_ms = play_duration(play_option(play, "shell-runtime"), 0);
}

static void read_join(struct play *play, struct node_join *join)
{
    join->gpu_memory_mib = read_memory(play, "gpu-memory");
}

/* By the executors' records: "n1 gpu0: 1=0.5 2=0.25". */
static void do_gpus(struct play *play)
{
    const struct lab *lab = &play->lab;
    int64_t node = play_number(play->words[1] + 1, 0);
    for (int64_t gpu = 0; gpu < state_node(lab->state, node)->capacity.milli_gpus / WHOLE_GPU;
         gpu++) {
        SAY("gpu %" PRId64 ":", gpu);
        for (int64_t job = 1; job <= lab->state->cluster.last_job; job++)
            for (size_t i = 0; i < lab->processes.count; i++) {
                const struct process *process = &lab->processes.items[i];
                if (process->member.node == node && process->member.job == job &&
                    process->devices >> gpu & 1)
                    SAY(" job %" PRId64 " has %s", job,
                        show_decimal(min_i64(process->share.milli_gpus, WHOLE_GPU), WHOLE_GPU)
                            .text);
            }
        SAY("\n");
    }
}

/* A node joins again, with these GPUs. */
static void do_rejoin(struct play *play)
{
    struct node_join join = {play_number(play_option(play, "gpus"), 8), 64 * THOUSAND, 512 * 1024,
                             .host = ""};
    read_join(play, &join);
    play_request(play, play->lab.node_identities[play_number(play->words[1] + 1, 0)],
                 COMMAND_NODE_JOIN, &join);
}

/* The leader's own word, whatever the policy thinks. */
static void do_force(struct play *play)
{
    int64_t node = play_number(play->words[2] + 1, 0);
    struct victim victim = {play_number(play_option(play, "stopping"), 0), 1, GROUND_UNALLOCATED};
    play_request(play, LAB_LEADER, COMMAND_PLACE,
                 &(struct place){play_number(play->words[1], 0), &node, 1, &victim,
                                 .n_victims = victim.job != 0});
}

static const struct verb verbs[] = {
    {"gpus", do_gpus}, {"rejoin", do_rejoin}, {"leader-places", do_force}};

const struct play_part play_sharing = {verbs,
                                       COUNT_OF(verbs),
                                       .submit = read_options,
                                       .update = read_update,
                                       .pool = read_pool,
                                       .join = read_join};
