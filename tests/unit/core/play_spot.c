/* The scenarios' `nodes N interruptible`, `mark NODE [steady]` and `evict NODE NOTICE
 * [force=REASON] [by=NODE]`. */
#include "core/spot.h"
#include "tests/unit/core/play.h"

static void read_kind(struct play *play, struct node_join *join)
{
    join->interruptible = play_option(play, "interruptible");
}

static void do_mark(struct play *play)
{
    play_request(play, LAB_ADMIN, COMMAND_NODE_MARK,
                 &(struct node_mark){play->words[1], !play_option(play, "steady")});
}

static void do_evict(struct play *play)
{
    const char *by = play_option(play, "by"), *force = play_option(play, "force");
    play_request(
        play, by ? play->lab.node_identities[play_number(by + 1, 0)] : LAB_ADMIN,
        COMMAND_NODE_EVICT,
        &(struct node_evict){play->words[1], play_duration(play->words[2], 0), force, force});
    if (!play->lab.error.code)
        SAY("gone at %s\n", play_moment(play->lab.receipt_at_ms).text);
}

static const struct verb verbs[] = {{"mark", do_mark}, {"evict", do_evict}};

const struct play_part play_spot = {verbs, COUNT_OF(verbs), .join = read_kind};
