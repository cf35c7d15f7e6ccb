#include "server/admission.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/log.h"
#include "base/system.h"
#include "core/identity.h"
#include "core/quota.h"
#include "core/upkeep.h"
#include "server/callers.h"
#include "server/relay.h"

enum {
    /* Lets the answer to the command that ended a key get out first. */
    SWEEP_DELAY_MS = 200,
    /* A key that this replica has never seen valid may be newer than its state. The holder has this
     * long to hear the leader's verdict. */
    DOUBT_MS = 5000,
    /* Of the open files that it may have, a replica keeps a part for its disk and its peers, and
     * users leave as much again to nodes. */
    RESERVED_FILES_MAX = 1024,
    RESERVED_FILES_PART = 8,
    USER_CONNECTIONS_MAX = 65536,
};

/* The connections here of one key. Streams are not among them. */
struct tally {
    struct principal_text key;
    int64_t connections;
    UT_hash_handle hh;
};

struct admission {
    struct callers *callers;
    struct tally *tallies;
    int64_t reviewed, swept; /* Values of the state's `oustings`. */
    int64_t rotation;        /* The cluster's, at the last review: its end retires a secret. */
    uv_timer_t timer;
    int64_t files_max, users, warned_ms;
};

struct admission *admission_open(struct callers *callers)
{
    struct admission *admission = must_alloc(sizeof *admission);
    struct rlimit files;
    admission->callers = callers;
    admission->files_max = getrlimit(RLIMIT_NOFILE, &files) || files.rlim_cur > INT32_MAX
                               ? INT32_MAX
                               : (int64_t)files.rlim_cur;
    uv_timer_init(callers->server->loop, &admission->timer);
    admission->timer.data = admission;
    return admission;
}

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

void admission_close(struct admission *admission)
{
    ALLOT_ASSERT(!admission->tallies);
    uv_close((uv_handle_t *)&admission->timer, on_closed);
}

static const struct state *state_of(const struct admission *admission)
{
    return &admission->callers->server->machine.state;
}

static const struct identity *holder_of(const struct admission *admission,
                                        const struct principal *principal)
{
    const struct identity *identity =
        identity_find(state_of(admission), principal->kind, principal->name);
    return identity && identity_accepts(identity, principal->nonce) &&
                   !secret_is_retired(state_of(admission), principal->secret)
               ? identity
               : NULL;
}

/* The leader allowed each stream, so one whose identity is unknown here is on a replica that is
 * behind. An administrator's may be of anyone's job, so they end with the role. */
static bool ends_stream(void *context, const struct principal *principal)
{
    const struct admission *admission = context;
    const struct identity *identity =
        identity_find(state_of(admission), principal->kind, principal->name);
    return identity && (!holder_of(admission, principal) || identity->demotion > admission->swept);
}

static void sweep(uv_timer_t *timer)
{
    struct admission *admission = timer->data;
    struct callers *callers = admission->callers;
    bool in_doubt = false, founded = state_is_founded(state_of(admission));
    int64_t now_ms = monotonic_ms();
    for (struct caller *caller = callers->all, *next; caller; caller = next) {
        next = caller->next;
        if (holder_of(admission, &caller->session->principal))
            caller->doubted_ms = 0;
        else if (caller->session->principal.kind == IDENTITY_REPLICA)
            continue;
        else if (!founded || (caller->doubted_ms && now_ms - caller->doubted_ms < DOUBT_MS))
            in_doubt = true;
        else
            caller_expel(caller);
    }
    relay_end_if(callers, ends_stream, admission);
    admission->swept = state_of(admission)->oustings;
    if (in_doubt)
        uv_timer_start(timer, sweep, SWEEP_DELAY_MS, 0);
}

static void sweep_soon(struct admission *admission)
{
    if (!uv_is_active((uv_handle_t *)&admission->timer))
        uv_timer_start(&admission->timer, sweep, SWEEP_DELAY_MS, 0);
}

void admission_review(struct admission *admission, bool replaced)
{
    int64_t oustings = state_of(admission)->oustings;
    int64_t rotation = state_of(admission)->cluster.rotation;
    if (replaced)
        admission->swept = 0;
    if (replaced || oustings != admission->reviewed || rotation != admission->rotation)
        sweep_soon(admission);
    admission->reviewed = oustings;
    admission->rotation = rotation;
}

static struct tally *tally_of(struct admission *admission, const struct principal *principal)
{
    struct principal_text key = principal_format(principal);
    struct tally *tally;
    HASH_FIND_STR(admission->tallies, key.text, tally);
    if (!tally) {
        tally = must_copy(&(struct tally){.key = key}, sizeof *tally);
        HASH_ADD_STR(admission->tallies, key.text, tally);
    }
    return tally;
}

struct census {
    const struct principal *principal;
    int64_t connections;
};

static bool count_stream(void *context, const struct principal *principal)
{
    struct census *census = context;
    census->connections += principal->nonce == census->principal->nonce &&
                           principal->kind == IDENTITY_USER &&
                           strcmp(principal->name, census->principal->name) == 0;
    return false;
}

static bool has_room(struct admission *admission, bool is_user, struct error *error)
{
    const struct server *server = admission->callers->server;
    int64_t reserved = min_i64(admission->files_max / RESERVED_FILES_PART, RESERVED_FILES_MAX);
    if (is_user && admission->users > USER_CONNECTIONS_MAX)
        return FAIL(error, ERROR_UNAVAILABLE, "%s has its limit of %d users' connections",
                    server->self->name, USER_CONNECTIONS_MAX);
    if ((int64_t)network_count_channels(server->network) + (is_user ? 2 : 1) * reserved <=
        admission->files_max)
        return true;
    error_set(error, ERROR_UNAVAILABLE,
              "%s has no room for another connection within its limit of %" PRId64
              " open files: raise its LimitNOFILE, or `ulimit -Hn`",
              server->self->name, admission->files_max);
    if (!admission->warned_ms || monotonic_ms() - admission->warned_ms >= MINUTE_MS) {
        admission->warned_ms = monotonic_ms();
        log_warning("%s", error->message);
    }
    return false;
}

bool admission_enter(struct admission *admission, struct caller *caller, struct error *error)
{
    const struct principal *principal = &caller->session->principal;
    const struct identity *holder = holder_of(admission, principal);
    if (!holder) {
        caller->doubted_ms = monotonic_ms();
        sweep_soon(admission);
    }
    if (!caller->channel || principal->kind != IDENTITY_USER)
        return !caller->channel || has_room(admission, false, error);
    struct census census = {principal, ++tally_of(admission, principal)->connections};
    admission->users++;
    if (!has_room(admission, true, error))
        return false;
    int64_t limit = quota_of(state_of(admission), holder).connections;
    if (limit)
        relay_end_if(admission->callers, count_stream, &census);
    return !limit || census.connections <= limit ||
           FAIL(error, ERROR_UNAVAILABLE,
                "%s is at their limit of %" PRId64 " connections to %s: end some, or ask an "
                "administrator",
                principal->name, limit, admission->callers->server->self->name);
}

void admission_leave(struct admission *admission, struct caller *caller)
{
    if (!caller->channel || caller->session->principal.kind != IDENTITY_USER)
        return;
    struct tally *tally = tally_of(admission, &caller->session->principal);
    admission->users--;
    if (--tally->connections)
        return;
    HASH_DEL(admission->tallies, tally);
    free(tally);
}
