#include "core/charge.h"

#include "core/account.h"
#include "core/booking_charge.h"
#include "core/charge_index.h"
#include "core/check.h"
#include "core/ledger.h"
#include "core/rate.h"
#include "core/tally.h"

static struct charge charge_of(const struct job *job, struct span span)
{
    return (struct charge){job->pool,    job->budget, job->user, terms_rate(&job->terms),
                           span.from_ms, span.to_ms,  false,     0};
}

/* Adds the charge to the open ledger line, and to the sums that must equal the ledger's. */
static void enter(struct state *state, const struct charge *charge, enum usage_series series)
{
    ledger_int(state, "budget_id", charge->budget);
    bool is_cores = state_pool(state, charge->pool)->unit == UNIT_CORES;
    ledger_int(state, "milli_gpus", is_cores ? 0 : charge->rate);
    if (is_cores)
        ledger_int(state, "milli_cpus", charge->rate);
    ledger_int(state, "from_ms", charge->from_ms);
    ledger_int(state, "to_ms", charge->to_ms);
    if (!state_keeps_tallies(state))
        return;
    tally_add(state,
              (struct tally_name){RECORD_USAGE_DAY, charge->pool, charge->budget, charge->user},
              series, (struct span){charge->from_ms, charge->to_ms}, charge->rate);
    for (int64_t hour = charge->from_ms / HOUR_MS; hour * HOUR_MS < charge->to_ms; hour++) {
        struct record_key key =
            record_key2(RECORD_LEDGER_HOUR, hour, state->cluster.ledger_seq / LEDGER_BLOCK_LINES);
        state->archive->put(state->archive, &key, &counter_schema, &(struct counter){0});
    }
}

void charge_record(struct state *state, const struct job *job, struct span span,
                   enum usage_series series)
{
    struct charge charge = charge_of(job, span);
    ledger_begin(state, "usage", NULL);
    ledger_attempt(state, job);
    enter(state, &charge, series);
    ledger_bool(state, "allocated", series == USED_ALLOCATED);
    if (job->attempt->end_ms == span.to_ms)
        ledger_bool(state, "final", true);
    if (series == USED_IN_BOOKING)
        ledger_int(state, "booking", job->attempt->booking);
    ledger_end(state);
}

void charge_record_booking(struct state *state, const struct booking *booking, struct span span)
{
    ledger_begin(state, "booked", NULL);
    ledger_int(state, "booking", booking->id);
    ledger_text(state, "budget", state_budget(state, booking->budget)->path);
    ledger_text(state, "pool", state_pool(state, booking->pool)->name);
    ledger_text(state, "user", state_identity(state, booking->user)->name);
    enter(state,
          &(struct charge){booking->pool, booking->budget, booking->user, booking->rate,
                           .from_ms = span.from_ms, .to_ms = span.to_ms},
          USED_BOOKED);
    ledger_end(state);
}

bool charge_series_of(const struct line *line, enum usage_series *series)
{
    bool allocated;
    if (!line_is_kind(line, "usage")) {
        *series = line_is_kind(line, "booked") ? USED_BOOKED : USED_REFUNDED;
        return *series == USED_BOOKED || line_is_kind(line, "refund");
    }
    line_bool(line, LINE_ALLOCATED, &allocated);
    *series = allocated                         ? USED_ALLOCATED
              : line->values[LINE_BOOKING].size ? USED_IN_BOOKING
                                                : USED_UNALLOCATED;
    return true;
}

/* Most jobs have only a first attempt, and need no record to say so. */
static int64_t last_charged_attempt(struct state *state, int64_t job)
{
    struct record_key key = record_key2(RECORD_CHARGE, job, 0);
    struct counter last;
    return state->archive->get(state->archive, &key, &counter_schema, &last, &state->scratch)
               ? last.count
               : 1;
}

void charge_close(struct state *state, struct job *job, bool allocated)
{
    const struct attempt *attempt = job->attempt;
    job->ran_ms += attempt->end_ms - attempt->start_ms;
    if (attempt->charged_until_ms >= attempt->end_ms) {
        ledger_begin(state, "usage_end", NULL);
        ledger_attempt(state, job);
        ledger_int(state, "to_ms", attempt->charged_until_ms);
        ledger_end(state);
    }
    int64_t from_ms = max_i64(attempt->start_ms, attempt_booked_until_ms(job));
    if (!allocated || from_ms >= attempt->end_ms || !state_keeps_tallies(state))
        return;
    struct charge charge = charge_of(job, (struct span){from_ms, attempt->end_ms});
    charge.previous = attempt->number > 1 ? last_charged_attempt(state, job->id) : 0;
    charge_store(state, job->id, attempt->number, &charge);
    struct record_key key = record_key2(RECORD_CHARGE, job->id, 0);
    if (attempt->number > 1)
        state->archive->put(state->archive, &key, &counter_schema,
                            &(struct counter){attempt->number});
}

bool refund_check(const void *body, struct error *error)
{
    const struct refund *refund = body;
    if (!*refund->reason)
        return REFUSE(error, "a refund needs a --reason, which goes in the ledger");
    return check_size("the reason", refund->reason, REASON_BYTES_MAX, error) &&
           check_range("the attempt", refund->attempt, 0, INT64_MAX, error);
}

static void give_back(struct call *call, const struct refund *refund, int64_t attempt,
                      struct charge *charge)
{
    struct state *state = call->state;
    charge->refunded = true;
    charge_store(state, refund->job, attempt, charge);
    account_refund(state, account_of_user(state, charge->pool, charge->budget, charge->user),
                   (struct span){charge->from_ms, charge->to_ms}, charge->rate);
    state_pool(state, charge->pool)->revision++;

    ledger_begin(state, "refund", call->actor);
    ledger_int(state, "job", refund->job);
    ledger_int(state, "attempt", attempt);
    ledger_text(state, "budget", state_budget(state, charge->budget)->path);
    ledger_text(state, "pool", state_pool(state, charge->pool)->name);
    ledger_text(state, "user", state_identity(state, charge->user)->name);
    enter(state, charge, USED_REFUNDED);
    ledger_text(state, "reason", refund->reason);
    ledger_end(state);
}

static bool refuse_refund(const struct refund *refund, bool repeated, int64_t running,
                          struct call *call)
{
    const char *what = arena_printf(&call->state->scratch, "job %" PRId64, refund->job);
    if (refund->attempt)
        what =
            arena_printf(&call->state->scratch, "attempt %" PRId64 " of %s", refund->attempt, what);
    if (running)
        return REFUSE(call->error, "%s is still running: refund it once it has ended", what);
    if (repeated)
        return REFUSE(call->error, "%s has been refunded already", what);
    return REFUSE(call->error,
                  "%s was charged nothing, so there is nothing to refund: only time with a minimum "
                  "runtime, and outside a booking, is charged",
                  what);
}

/* A job that was updated between its attempts may have used both units. */
static const char *show_hours(const int64_t amounts[UNITS], struct arena *arena)
{
    const char *text = "";
    for (int unit = 0; unit < UNITS; unit++)
        if (amounts[unit] || (!*text && !amounts[UNIT_CORES]))
            text = arena_printf(arena, "%s%s%s %s-hours", text, *text ? " and " : "",
                                show_decimal(divide_up(amounts[unit], HOUR_MS), THOUSAND).text,
                                unit_noun(unit));
    return text;
}

bool refund_apply(struct call *call, const void *body)
{
    const struct refund *refund = body;
    struct state *state = call->state;
    if (refund->job < 1 || refund->job > state->cluster.last_job)
        return FAIL(call->error, ERROR_NOT_FOUND,
                    "there is no job %" PRId64 "; `allot queue --all` lists them", refund->job);
    int64_t next = refund->attempt ? refund->attempt : last_charged_attempt(state, refund->job);
    int64_t attempts = 0, amounts[UNITS] = {0};
    bool repeated = false;
    for (int64_t attempt = next; attempt; attempt = next) {
        struct charge charge;
        if (!charge_load(state, refund->job, attempt, &charge))
            break;
        next = refund->attempt || charge.previous >= attempt ? 0 : charge.previous;
        repeated |= charge.refunded;
        if (charge.refunded)
            continue;
        give_back(call, refund, attempt, &charge);
        attempts++;
        int64_t *amount = &amounts[state_pool(state, charge.pool)->unit];
        *amount = add_saturating(*amount, (__int128)charge.rate * (charge.to_ms - charge.from_ms));
    }
    const struct job *job = job_table_get(&state->jobs, refund->job);
    bool running = job && job->attempt && job->attempt->launch_ms && terms_allocated(&job->terms) &&
                   (!refund->attempt || refund->attempt == job->attempt->number);
    if (!attempts)
        return refuse_refund(refund, repeated, running, call);
    call->receipt->note =
        arena_printf(&state->scratch, "refunded %s, of %" PRId64 " attempt%s%s",
                     show_hours(amounts, &state->scratch), attempts, attempts == 1 ? "" : "s",
                     running ? "; the one that is running can be refunded once it has ended" : "");
    return true;
}
