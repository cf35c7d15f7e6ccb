#include "policy/drain.h"

void drain_nodes(struct pass *pass)
{
    for (size_t i = 0; i < pass->rooms.count; i++) {
        const struct room *room = &pass->rooms.all[i];
        if (room->open || !room->node->draining)
            continue;
        for (size_t j = 0; j < room->node->members.count && !pass_is_full(pass); j++) {
            const struct job *job = room->node->members.items[j]->job;
            if (pass_may_stop(pass, job) && !room_has_taken(room, job))
                pass_stop(pass, job, OUTCOME_DRAINED, 0);
        }
    }
}
