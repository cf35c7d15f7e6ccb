#include "executor/rota.h"

#include <string.h>

#include "base/log.h"
#include "base/system.h"

enum {
    PATIENCE_MS = 250,
    PATIENCE_MAX_MS = 4000,
    DIAL_MAX_MS = 2 * PATIENCE_MAX_MS,
    /* The pause before a dial, once a whole round has failed. */
    BACK_OFF_FIRST_MS = 10,
    BACK_OFF_MAX_MS = 200,
    DENIED_PAUSE_MS = 1000,
    COMPLAINT_EVERY_MS = 60000,
};

void rota_init(struct rota *rota, const char **replicas, size_t n_replicas, const char *book_path,
               const struct principal *principal)
{
    ALLOT_ASSERT(n_replicas > 0);
    *rota = (struct rota){.principal = principal, .dice.state = (uint64_t)random_id()};
    address_book_open(&rota->book, replicas, n_replicas, book_path);
    rota->replica = dice_roll(&rota->dice) % rota->book.n_current;
    rota->address = rota->book.addresses[rota->replica];
}

void rota_close(struct rota *rota)
{
    address_book_close(&rota->book);
}

void rota_turn_to(struct rota *rota, const char *address)
{
    for (size_t i = 0; i < rota->book.count; i++)
        if (strcmp(rota->book.addresses[i], address) == 0)
            rota->replica = i;
    rota->address = rota->book.addresses[rota->replica];
}

static int64_t doubled(const struct rota *rota, int64_t first_ms, int64_t max_ms)
{
    int64_t rounds = rota->failures / (int64_t)rota->book.count;
    return min_i64(first_ms << min_i64(rounds, 16), max_ms);
}

int64_t rota_jitter(struct rota *rota, int64_t ms)
{
    return dice_between(&rota->dice, ms / 2, ms);
}

void rota_complain(struct rota *rota, const struct error *why)
{
    int64_t now_ms = monotonic_ms();
    bool is_news = rota->complaint == ERROR_NONE ||
                   (why->code != ERROR_UNAVAILABLE && why->code != rota->complaint);
    if (!is_news && now_ms - rota->complained_ms < COMPLAINT_EVERY_MS)
        return;
    rota->complaint = why->code;
    rota->complained_ms = now_ms;
    if (why->code == ERROR_DENIED)
        log_error("%s rejected the key of %s: %s; check `identity` and `key` in the configuration",
                  rota->address, principal_format(rota->principal).text, why->message);
    else
        log_warning("%s: %s; jobs carry on, and the executor keeps trying", rota->address,
                    why->message);
}

int64_t rota_patience_ms(const struct rota *rota)
{
    return min_i64(doubled(rota, PATIENCE_MS, PATIENCE_MAX_MS) + rota->spread_ms / 2,
                   PATIENCE_MAX_MS);
}

int64_t rota_dial_ms(const struct rota *rota)
{
    return min_i64((2 * rota_patience_ms(rota) + rota->spread_ms) << min_i64(rota->slow_dials, 16),
                   DIAL_MAX_MS);
}

int64_t rota_stay_ms(struct rota *rota, int64_t now_ms)
{
    if (!rota->leaderless_ms)
        rota->leaderless_ms = now_ms;
    return now_ms - rota->leaderless_ms < rota->spread_ms ? rota_jitter(rota, rota->spread_ms / 2)
                                                          : 0;
}

void rota_settle(struct rota *rota)
{
    rota->failures = rota->slow_dials = 0;
}

int64_t rota_advance(struct rota *rota, const struct error *why, enum parting parting)
{
    rota_complain(rota, why);
    rota->leaderless_ms = 0;
    rota->slow_dials += parting == PARTING_SLOW_DIAL;
    /* An address that is no replica's any more is the last resort. */
    bool is_first_round = ++rota->failures < (int64_t)rota->book.n_current;
    size_t count = is_first_round ? rota->book.n_current : rota->book.count;
    /* If all went the same way round, each outage would leave them more crowded together. */
    if (rota->failures == 1)
        rota->goes_backwards = dice_chance(&rota->dice, 50);
    rota->replica = (rota->replica + (rota->goes_backwards ? count - 1 : 1)) % count;
    rota->address = rota->book.addresses[rota->replica];
    bool is_in_step = parting == PARTING_ABRUPT && (rota->failures == 1 || !is_first_round);
    int64_t stagger_ms = is_in_step ? dice_between(&rota->dice, 0, rota->spread_ms) : 0;
    if (is_first_round)
        return stagger_ms;
    return stagger_ms + rota_jitter(rota, why->code == ERROR_DENIED
                                              ? DENIED_PAUSE_MS
                                              : doubled(rota, BACK_OFF_FIRST_MS, BACK_OFF_MAX_MS));
}
