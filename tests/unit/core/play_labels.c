/* The scenarios' commands and options about labels. */
#include "client/shape_flags.h"
#include "core/node.h"
#include "tests/unit/core/play.h"

static struct words list_of(struct play *play, const char *name)
{
    const char *text = play_option(play, name);
    return words_split((struct words){&text, text && *text}, &play->arena);
}

static void read_constraint(struct play *play, struct submit *submit)
{
    struct words require = list_of(play, "require");
    submit->require = require.items;
    submit->n_require = require.count;
    submit->within = play_option(play, "within");
}

static void read_update(struct play *play, struct update *update)
{
    update->fields |= (play_option(play, "require") ? UPDATE_REQUIRE : 0) |
                      (play_option(play, "within") ? UPDATE_WITHIN : 0);
}

static void read_topology(struct play *play, struct pool_set *set)
{
    struct words keys = list_of(play, "topology");
    set->topology = keys.items;
    set->n_topology = keys.count;
}

static void read_labels(struct play *play, struct node_join *join)
{
    struct words labels = list_of(play, "labels");
    join->labels = labels.items;
    join->n_labels = labels.count;
}

/* As "label n1,n2 set=rack=a unset=gpu". */
static void do_label(struct play *play)
{
    struct words names =
                     words_split((struct words){(const char **)&play->words[1], 1}, &play->arena),
                 set = list_of(play, "set"), unset = list_of(play, "unset");
    play_request(play, LAB_ADMIN, COMMAND_NODE_LABEL,
                 &(struct node_label){names.items, names.count, set.items, set.count, unset.items,
                                      unset.count});
}

/* Its executor starts again, with other labels. */
static void do_rejoin(struct play *play)
{
    const struct node *node = node_lookup(play->lab.state, play->words[1], &play->lab.error);
    struct node_join join = {node->capacity.milli_gpus / WHOLE_GPU, node->capacity.milli_cpus,
                             node->capacity.memory_mib, .host = ""};
    read_labels(play, &join);
    play_request(play, play->lab.node_identities[node->id], COMMAND_NODE_JOIN, &join);
}

/* As a leader would that had not seen the labels: "misplace 3 n1 n4". */
static void do_misplace(struct play *play)
{
    int64_t nodes[WORDS_MAX];
    for (size_t i = 2; i < play->n_words; i++)
        nodes[i - 2] = play_number(play->words[i] + 1, 0);
    play_request(
        play, LAB_LEADER, COMMAND_PLACE,
        &(struct place){play_number(play->words[1], 0), nodes, .n_nodes = play->n_words - 2});
}

static const struct verb verbs[] = {
    {"label", do_label},
    {"rejoin", do_rejoin},
    {"misplace", do_misplace},
};

const struct play_part play_labels = {verbs,       COUNT_OF(verbs), read_constraint,
                                      read_update, read_topology,   .join = read_labels};
