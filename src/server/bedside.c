#include "server/bedside.h"

#include <poll.h>
#include <string.h>
#include <sys/statvfs.h>

#include "base/log.h"
#include "base/system.h"
#include "core/drill.h"
#include "server/agreement.h"
#include "server/mesh.h"
#include "server/upkeep.h"
#include "storage/store.h"
#include "wire/codec.h"

static bool check_asker(const struct server *server, const struct session *session,
                        enum sender sender, const char *doing, struct error *error)
{
    const struct identity *asker = session_identity(session, &server->machine.state, error);
    return asker && sender_check(sender, asker, doing, error);
}

static void describe_disk(struct server *server, struct vitals *vitals)
{
    struct statvfs space;
    if (statvfs(server->config->data, &space) == 0) {
        vitals->disk_bytes = (int64_t)(space.f_blocks * space.f_frsize);
        vitals->disk_free_bytes = (int64_t)(space.f_bavail * space.f_frsize);
    }
    vitals->data_bytes = store_bytes(replica_store(server->replica));
    struct store_timing timing = store_timing(replica_store(server->replica));
    vitals->sync_us = timing.typical_us;
    vitals->slowest_sync_us = timing.slowest_us;
    vitals->writing_ms = timing.busy_ms;
}

static void describe_upkeep(const struct server *server, struct vitals *vitals)
{
    const struct cluster *cluster = &server->machine.state.cluster;
    struct upkeep_status status = upkeep_status(server->upkeep);
    vitals->founded_ms = cluster->founded_ms;
    vitals->backup_ms = max_i64(cluster->backup_ms, status.backup_ms);
    vitals->backup_trouble = status.backup_trouble;
    vitals->secret_trouble = status.secret_trouble;
    vitals->rotating = cluster->rotation != ROTATION_NONE;
    vitals->reconciling = cluster->reconciling;
}

struct vitals bedside_examine(struct server *server, const char *unheard[REPLICAS_MAX])
{
    struct vitals vitals = {.name = server->config->name,
                            .version = ALLOT_VERSION,
                            .applied_index = mesh_own_status(server).applied_index,
                            .unheard = unheard};
    describe_disk(server, &vitals);
    describe_upkeep(server, &vitals);
    agreement_describe(server->agreement, &vitals, &server->scratch);
    struct roster_line lines[REPLICAS_MAX];
    size_t count = roster_list(server, lines);
    for (size_t i = 0; i < count; i++)
        if (!lines[i].is_up)
            unheard[vitals.n_unheard++] = lines[i].member.name;
    vitals.wall_ms = wall_ms();
    return vitals;
}

bool bedside_vitals(struct server *server, struct session *session, const struct message *message,
                    struct error *error)
{
    /* A replica that has applied nothing can still say how it is. The key was this cluster's. */
    if (state_is_founded(&server->machine.state) &&
        !check_asker(server, session, SENDER_USER, "examine a replica", error))
        return false;
    const char *unheard[REPLICAS_MAX];
    struct vitals vitals = bedside_examine(server, unheard);
    session_reply(session, message->call, &vitals_schema, &vitals);
    return true;
}

static bool silences(const struct drill *drill, const char *name)
{
    for (size_t i = 0; i < drill->plan.n_replicas; i++)
        if (strcmp(drill->plan.replicas[i], name) == 0)
            return true;
    return false;
}

/* The client looked too, but a moment ago and from elsewhere. */
static bool check_safe(const struct server *server, const struct drill *drill, struct error *error)
{
    const char *name = server->config->name;
    if (!silences(drill, name))
        return REFUSE(error, "drill %" PRId64 " does not silence %s", drill->id, name);
    if (drill->plan.kind == DRILL_FAILOVER && !server->leader)
        return REFUSE(error, "%s is no longer the leader", name);
    struct roster_line lines[REPLICAS_MAX];
    size_t count = roster_list(server, lines), voters = 0, left = 0;
    for (size_t i = 0; i < count; i++) {
        voters += lines[i].is_voter;
        left += lines[i].is_voter && lines[i].is_up && !silences(drill, lines[i].member.name);
    }
    return left > voters / 2 ||
           REFUSE(error, "%s hears too few of the others for them to keep a quorum", name);
}

bool bedside_silence(struct server *server, struct session *session, const struct message *message,
                     struct error *error)
{
    const struct state *state = &server->machine.state;
    struct drill_step asked;
    if (!check_asker(server, session, SENDER_ADMINISTRATOR, "silence a replica", error) ||
        !codec_decode(message->body, &drill_step_schema, CODEC_STRICT, &asked, &server->scratch,
                      error))
        return false;
    struct drill drill = drill_last(state, &server->scratch);
    if (asked.drill > drill.id)
        return FAIL(error, ERROR_BUSY, "%s has not heard of drill %" PRId64, server->config->name,
                    asked.drill);
    if (asked.drill != drill.id || !drill_is_running(state, &drill))
        return REFUSE(error, "drill %" PRId64 " is over", asked.drill);
    bool is_repeat = server->silenced_for == drill.id;
    if (!is_repeat && !check_safe(server, &drill, error))
        return false;
    session_reply(session, message->call, NULL, NULL);
    if (is_repeat)
        return true;

    server->silenced_for = drill.id;
    log_warning("going silent for %s, for drill %" PRId64,
                show_duration(drill.plan.silence_ms).text, drill.id);
    network_flush(server->network);
    /* A signal to stop cuts it short. */
    (void)poll(NULL, 0, (int)drill.plan.silence_ms);
    uv_update_time(server->loop);
    log_info("back from the silence of drill %" PRId64, drill.id);
    return true;
}
