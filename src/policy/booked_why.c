#include "policy/booked_why.h"

#include "core/booked_job.h"
#include "core/booking.h"

/* The booking's nodes, as the job finds them. */
struct quarters {
    int64_t ready, open;         /* Nodes that it has now; and of those, that the job may use. */
    int64_t used;                /* Thousandths of a GPU, by its jobs. */
    int64_t whole_by_ms;         /* When its last replacement node is clear. */
    const struct booking *after; /* One that the job's protection would run into. */
};

static struct quarters survey(const struct state *state, const struct booking *booking,
                              const struct job *job, int64_t at_ms)
{
    struct quarters quarters = {0};
    for (size_t i = 0; i < booking->n_berths; i++) {
        const struct berth *berth = &booking->berths[i];
        const struct node *node = state_node(state, berth->node);
        if (berth->from_ms > at_ms) {
            quarters.whole_by_ms = max_i64(quarters.whole_by_ms, berth->from_ms);
            continue;
        }
        const struct berth *next = berth_in_way(state, node, job, at_ms);
        quarters.ready++;
        quarters.open += !next;
        if (next && next->from_ms >= booking->until_ms)
            quarters.after = next->booking;
        for (size_t j = 0; j < node->members.count; j++)
            if (node->members.items[j]->job->terms.booking == booking->id)
                quarters.used += node->members.items[j]->share.milli_gpus;
    }
    return quarters;
}

static struct shown wait_for(int64_t at_ms, int64_t now_ms)
{
    return show_rough_duration(max_i64(at_ms - now_ms, 0));
}

static void explain_active(struct buffer *text, const struct booking *booking,
                           const struct job *job, struct quarters quarters, int64_t now_ms,
                           struct explanation *explanation)
{
    if (quarters.ready >= job->terms.nodes) {
        explanation->cause = "booking_full";
        buffer_printf(text, "the other jobs of booking %" PRId64 " hold %s of its %s GPUs%s",
                      booking->id, show_decimal(quarters.used, WHOLE_GPU).text,
                      show_decimal(booking->rate, WHOLE_GPU).text,
                      booking->rate - quarters.used < job->terms.milli_gpus
                          ? ""
                          : ", and it does not fit in the rest");
        return;
    }
    explanation->cause = "booking_short";
    explanation->estimated_start_ms = quarters.whole_by_ms;
    buffer_printf(text, "booking %" PRId64 " has only %" PRId64 " of its %" PRId64 " nodes, and ",
                  booking->id, quarters.ready, booking->nodes);
    if (quarters.whole_by_ms)
        buffer_printf(text, "a replacement will be clear within %s",
                      wait_for(quarters.whole_by_ms, now_ms).text);
    else
        buffer_add_text(text, "no other can be had for now");
}

void booked_job_explain(struct buffer *text, const struct state *state, const struct job *job,
                        int64_t now_ms, struct explanation *explanation)
{
    const struct booking *booking = booking_find(state, job->terms.booking);
    if (job->attempt) {
        buffer_printf(text,
                      ", in booking %" PRId64 ". That ends in %s, and then it goes on as an "
                      "ordinary job.",
                      booking->id, wait_for(booking->until_ms, now_ms).text);
        return;
    }
    struct quarters quarters = survey(state, booking, job, max_i64(now_ms, booking->from_ms));
    explanation->estimated_start_ms = 0;
    explanation->cause = "booking";
    if (booking->state == BOOKING_WAITING) {
        buffer_printf(text, "booking %" PRId64 " has no start yet, as its block cannot be had",
                      booking->id);
        return;
    }
    if (quarters.after && quarters.open < job->terms.nodes) {
        explanation->cause = "booked";
        buffer_printf(text,
                      "its launch, minimum runtime and grace would outlast booking %" PRId64
                      ", and booking %" PRId64 " has the nodes next",
                      booking->id, quarters.after->id);
    } else if (booking->from_ms > now_ms) {
        explanation->estimated_start_ms = booking->from_ms;
        buffer_printf(text, "booking %" PRId64 " begins in %s", booking->id,
                      wait_for(booking->from_ms, now_ms).text);
        return;
    } else {
        explain_active(text, booking, job, quarters, now_ms, explanation);
    }
    buffer_printf(text,
                  "; if it is still waiting when the booking ends, in %s, it joins the "
                  "ordinary queue",
                  wait_for(booking->until_ms, now_ms).text);
}
