/* The scenarios' commands about nodes and pools. */
#include "tests/unit/core/play.h"

static void do_nodes(struct play *play)
{
    struct node_join join = {play_number(play_option(play, "gpus"), 8), 64 * THOUSAND, 512 * 1024,
                             .host = ""};
    PLAY_HOOK(join, play, &join);
    for (int64_t i = 0; i < play_number(play->words[1], 0); i++)
        lab_add_node(&play->lab, play_text(play, "pool", ""), join);
}

static void do_pool(struct play *play)
{
    struct pool_set set = {play->words[1], "", play_duration(play_option(play, "window"), 0),
                           .has_auto_drain = play_option(play, "auto-drain"),
                           .auto_drain =
                               play_number(play_option(play, "auto-drain"), 0) * MILLION / 100};
    PLAY_HOOK(pool, play, &set);
    play_request(play, LAB_ADMIN, COMMAND_POOL_SET, &set);
}

static void do_drain(struct play *play)
{
    lab_do(&play->lab, LAB_ADMIN, COMMAND_NODE_DRAIN,
           &(struct node_drain){play->words[1], "a bad fan"});
    SAY("empty by %s\n", play_moment(play->lab.receipt_at_ms).text);
}

static void do_resume(struct play *play)
{
    play_request(play, LAB_ADMIN, COMMAND_NODE_RESUME, &(struct node_drain){play->words[1], ""});
}

static void do_lose(struct play *play)
{
    lab_lose_node(&play->lab, play_number(play->words[1] + 1, 0));
}

static void do_return(struct play *play)
{
    lab_return_node(&play->lab, play_number(play->words[1] + 1, 0));
}

/* What a node says of itself, having carried out any order. */
static void do_checkup(struct play *play)
{
    const struct node *node = state_node(play->lab.state, play_number(play->words[1] + 1, 0));
    struct checkup checkup = {{play_option(play, "fault"), play_option(play, "unfit"),
                               play_option(play, "stuck"), play_option(play, "repairable")},
                              .answered_ms = play_option(play, "stale") ? 0 : node->care.order_ms,
                              .strays = play_option(play, "strays")};
    play_request(play, LAB_LEADER, COMMAND_NODE_CHECKUP, &(struct node_checkup){node->id, checkup});
}

/* Ends a job's member on a node: by a fault of that node, or else with the status. */
static void do_end(struct play *play)
{
    const struct job *job = lab_job(&play->lab, play_number(play->words[2], 0));
    struct report report = {job->id,
                            job->attempts,
                            true,
                            .ending =
                                play_option(play, "fault") ? ENDING_NODE_FAULT : ENDING_EXITED,
                            .exit_code = play_number(play_option(play, "status"), 0),
                            .detail = play_option(play, "fault")};
    play_request(play, play->lab.node_identities[play_number(play->words[1] + 1, 0)],
                 COMMAND_NODE_REPORT, &(struct node_report){&report, 1});
}

/* The node reports no more ends, and is not lost. */
static void do_mute(struct play *play)
{
    play->lab.silent[play_number(play->words[1] + 1, 0)] = true;
}

static void do_give_up(struct play *play)
{
    play_request(
        play, LAB_ADMIN, COMMAND_NODE_GIVE_UP,
        &(struct node_give_up){(const char **)&play->words[1], play->n_words - 1, "no power"});
}

static void do_remove(struct play *play)
{
    play_request(play, LAB_ADMIN, COMMAND_NODE_REMOVE,
                 &(struct node_remove){play->words[1], play_option(play, "force"),
                                       play_option(play, "force")});
}

static void do_confirm(struct play *play)
{
    play->lab.confirm_ms = play_duration(play->words[1], 0);
}

static void tell_tending(struct play *play, const struct decision *decision)
{
    static const char *const steps[] = {"", "is drained", "is to be repaired", "returns"};
    if (decision->type == COMMAND_NODE_TEND)
        SAY("at %s %s %s\n", play_moment(play->lab.now_ms).text,
            state_node(play->lab.state, decision->body.tend.node)->name,
            steps[decision->body.tend.step]);
}

static const struct verb verbs[] = {
    {"nodes", do_nodes},     {"pool", do_pool},     {"drain", do_drain},
    {"resume", do_resume},   {"lose", do_lose},     {"return", do_return},
    {"checkup", do_checkup}, {"end", do_end},       {"mute", do_mute},
    {"give-up", do_give_up}, {"remove", do_remove}, {"confirm-every", do_confirm},
};

const struct play_part play_nodes = {verbs, COUNT_OF(verbs), .on_decision = tell_tending};
