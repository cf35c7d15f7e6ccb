#include "policy/rulings.h"

static bool are_same(const struct circumstances *a, const struct circumstances *b)
{
    return a->stamp == b->stamp && a->wake_ms == b->wake_ms && a->owner == b->owner &&
           leeways_equal(a->leeway, b->leeway) && a->is_due_promise == b->is_due_promise &&
           a->would_wake == b->would_wake;
}

/* It keeps of its parent's what has no rivals here. */
static void inherit(struct rulings *rulings, const struct account *side, int64_t soon)
{
    struct ruling *ruling = &rulings->by_depth[side->depth];
    *ruling = side->depth > 1 ? ruling[-1] : (struct ruling){0};
    ruling->side = side;
    ruling->soon = soon;
    for (unsigned word = 0; soon && word < TAG_WORDS; word++)
        for (uint64_t left = ruling->plain.words[word]; left; left &= left - 1) {
            unsigned bit = (unsigned)__builtin_ctzll(left);
            uint64_t has_rivals = rulings->protections[word * 64 + bit] <= soon;
            ruling->plain.words[word] &= ~(has_rivals << bit);
        }
    for (unsigned word = 0; word < TAG_WORDS; word++)
        ruling->any.words[word] &= ruling->plain.words[word];
}

static void descend_to(struct rulings *rulings, const struct account *side,
                       const struct rivals *const *rivals)
{
    if (!side->parent ||
        (side->depth <= rulings->depth && rulings->by_depth[side->depth].side == side))
        return;
    descend_to(rulings, side->parent, rivals);
    inherit(rulings, side, rivals[side->depth]->soon);
}

void rulings_turn_to(struct rulings *rulings, const struct circumstances *circumstances,
                     const struct account *budget, const struct rivals *const *rivals)
{
    if (!are_same(&rulings->circumstances, circumstances)) {
        rulings->circumstances = *circumstances;
        rulings->depth = 0;
    }
    descend_to(rulings, budget, rivals);
    rulings->depth = budget->depth;
}

void rulings_add(struct rulings *rulings, const struct lane *lane, int64_t protection,
                 bool for_any_form)
{
    if (!lane->tag || !(for_any_form || lane_is_plain(lane)))
        return;
    rulings->protections[lane->tag] = protection;
    for (int depth = rulings->depth; depth > 0; depth--) {
        struct ruling *ruling = &rulings->by_depth[depth];
        tags_add(&ruling->plain, lane->tag);
        if (for_any_form)
            tags_add(&ruling->any, lane->tag);
        if (protection <= ruling->soon)
            break;
    }
}
