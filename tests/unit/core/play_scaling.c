/* The scenarios' commands about autoscaling. */
#include "core/node.h"
#include "core/pool.h"
#include "tests/unit/core/play.h"

static void take(struct play *play, struct pool_scale *scale, enum scale_field field,
                 const char *name, int64_t *value)
{
    const char *text = play_option(play, name);
    if (!text)
        return;
    scale->fields |= field;
    *value = field >= SCALE_SHRINK_AFTER ? play_duration(text, 0) : play_number(text, 0);
}

static void say_nodes(struct play *play, const int64_t *nodes, size_t count, const char *what)
{
    SAY("at %s", play_moment(play->lab.now_ms).text);
    for (size_t i = 0; i < count; i++)
        SAY(" %s", state_node(play->lab.state, nodes[i])->name);
    SAY(": %s\n", what);
}

static void tell_step(struct lab *lab, const struct rental_step *step)
{
    static const char *const words[] = {"refused", "given up on", "retired",
                                        NULL,      "shut down",   "not shut down"};
    struct play *play = CONTAINER_OF(lab, struct play, lab);
    bool drains = step->event == RENTAL_RETIRE && !state_node(lab->state, step->nodes[0])->removed;
    if (!play->quiet && words[step->event])
        say_nodes(play, step->nodes, step->n_nodes, drains ? "draining" : words[step->event]);
}

static void tell_decision(struct play *play, const struct decision *decision)
{
    if (decision->type == COMMAND_RENTAL_STEP)
        tell_step(&play->lab, &decision->body.rental);
    else if (decision->type == COMMAND_RENT)
        SAY("at %s %s orders %" PRId64 "\n", play_moment(play->lab.now_ms).text,
            state_pool(play->lab.state, decision->body.rent.pool)->name, decision->body.rent.nodes);
}

static void tell_join(struct lab *lab, const struct node *node)
{
    struct play *play = CONTAINER_OF(lab, struct play, lab);
    if (!play->quiet)
        say_nodes(play, &node->id, 1, "joins");
}

/* The pool is made if need be. */
static void do_scale(struct play *play)
{
    char *label = (char *)play_option(play, "label");
    struct pool_scale scale = {play->words[1],
                               SCALE_PROVIDER | SCALE_GPUS | SCALE_LABELS | SCALE_INTERRUPTIBLE |
                                   (play_option(play, "for-all") ? SCALE_ALLOCATED_ONLY : 0),
                               {"acme", .node.milli_gpus = 8 * WHOLE_GPU, .labels = &label,
                                .n_labels = label != NULL,
                                .interruptible = play_option(play, "spot")}};
    take(play, &scale, SCALE_MIN, "min", &scale.values.min_nodes);
    take(play, &scale, SCALE_MAX, "max", &scale.values.max_nodes);
    take(play, &scale, SCALE_SPARE, "spare", &scale.values.spare_nodes);
    take(play, &scale, SCALE_SHRINK_AFTER, "shrink-after", &scale.values.shrink_after_ms);
    take(play, &scale, SCALE_DEADLINE, "deadline", &scale.values.deadline_ms);
    take(play, &scale, SCALE_RETRY, "retry-after", &scale.values.retry_ms);
    play->lab.provider.on_result = tell_step;
    play->lab.provider.on_join = tell_join;
    lab_do(&play->lab, LAB_ADMIN, COMMAND_POOL_SET,
           &(struct pool_set){.name = scale.pool, .site = ""});
    play_request(play, LAB_ADMIN, COMMAND_POOL_SCALE, &scale);
}

static void do_provider(struct play *play)
{
    struct lab_provider *provider = &play->lab.provider;
    provider->boot_ms = play_duration(play_option(play, "boot"), provider->boot_ms);
    provider->has_stock = play_option(play, "stock");
    provider->stock = play_number(play_option(play, "stock"), 0);
    provider->duds = play_number(play_option(play, "duds"), 0);
    provider->cannot_stop = play_option(play, "cannot-stop");
}

/* These two are what a faulty leader might propose. */
static void do_order(struct play *play)
{
    const struct pool *pool = pool_lookup(play->lab.state, play->words[1], &play->lab.error);
    play_request(play, LAB_LEADER, COMMAND_RENT,
                 &(struct rent){pool->id, play_number(play->words[2], 0)});
}

static void do_retire(struct play *play)
{
    const struct node *node = node_lookup(play->lab.state, play->words[1], &play->lab.error);
    play_request(
        play, LAB_LEADER, COMMAND_RENTAL_STEP,
        &(struct rental_step){RENTAL_RETIRE, node->pool, node->rental.order, &node->id, 1, ""});
}

static void do_vanish(struct play *play)
{
    lab_lose_node(&play->lab, node_lookup(play->lab.state, play->words[1], &play->lab.error)->id);
}

static const struct verb verbs[] = {
    {"scale", do_scale},   {"provider", do_provider}, {"order", do_order},
    {"retire", do_retire}, {"vanish", do_vanish},
};

const struct play_part play_scaling = {verbs, COUNT_OF(verbs), .on_decision = tell_decision};
