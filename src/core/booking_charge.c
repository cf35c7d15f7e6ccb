#include "core/booking_charge.h"

#include "core/account.h"
#include "core/charge.h"
#include "core/meter.h"

void booking_holdings_count(struct holdings *holdings, const struct booking *booking, int64_t sign)
{
    /* It weighs on the standing as much as jobs with the longest protection would. Were all of a
     * long booking counted ahead, a budget that books just its share would seem far over it. */
    int64_t rate = sign * booking->rate;
    holdings->running += rate;
    holdings->charged_until += (__int128)rate * booking->charged_until_ms;
    holdings->protected += rate;
    holdings->protected_until +=
        (__int128)rate * min_i64(booking->until_ms, booking->charged_until_ms + MIN_RUNTIME_MAX_MS);
}

void booking_count(struct state *state, const struct booking *booking, int64_t sign)
{
    if (!booking->rate)
        return;
    struct account *account = account_of_user(state, booking->pool, booking->budget, booking->user);
    meter_count_demand(state, account->parent, true, sign * booking->rate);
    for (; account; account = account->parent)
        booking_holdings_count(&account->holdings, booking, sign);
}

void booking_charge(struct state *state, struct booking *booking, int64_t until_ms)
{
    struct span span = {booking->charged_until_ms, until_ms};
    if (booking->rate && span_ms(span) > 0) {
        account_charge(state, account_of_user(state, booking->pool, booking->budget, booking->user),
                       span, booking->rate);
        charge_record_booking(state, booking, span);
        booking->charged += booking->rate * span_ms(span);
    }
    booking->charged_until_ms = until_ms;
    booking->rate = 0;
    for (size_t i = 0; i < booking->n_berths; i++)
        booking->rate += booking->berths[i].from_ms <= until_ms ? booking->node_milli_gpus : 0;
}
