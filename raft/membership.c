#include "raft/membership.h"

#include <string.h>

#include "wire/codec.h"

struct stored_member {
    int64_t id, role;
    const char *spelled;
};

struct membership {
    int64_t index; /* Of the entry that set it. */
    struct stored_member *members;
    size_t n_members;
};

static const struct field stored_member_fields[] = {
    FIELD(1, stored_member, id),
    FIELD(2, stored_member, role),
    FIELD(3, stored_member, spelled),
};
static SCHEMA(stored_member);

static const struct field membership_fields[] = {
    FIELD(1, membership, index),
    LIST(2, membership, members, .schema = &stored_member_schema),
};
static SCHEMA(membership);

static bool roster_matches(const struct roster *roster,
                           const struct raft_configuration *configuration)
{
    if (roster->count != configuration->n)
        return false;
    for (size_t i = 0; i < roster->count; i++)
        if (roster->members[i].id != (int64_t)configuration->servers[i].id ||
            strcmp(roster->spelled[i], configuration->servers[i].address) != 0)
            return false;
    return true;
}

bool roster_update(struct roster *roster, const struct raft_configuration *configuration)
{
    if (roster_matches(roster, configuration))
        return false;
    ALLOT_ASSERT(configuration->n <= REPLICAS_MAX);
    arena_reset(&roster->arena);
    roster->count = configuration->n;
    for (size_t i = 0; i < roster->count; i++) {
        const struct raft_server *server = &configuration->servers[i];
        char *rest = arena_copy_text(&roster->arena, server->address);
        const char *name = strsep(&rest, "="), *address = strsep(&rest, "@");
        roster->members[i] = (struct replica_member){(int64_t)server->id, name,
                                                     address ? address : "", rest ? rest : ""};
        roster->spelled[i] = arena_copy_text(&roster->arena, server->address);
    }
    return true;
}

static bool check_members(const struct replica_options *options, struct error *error)
{
    if (options->n_members < 1 || options->n_members > REPLICAS_MAX)
        return REFUSE(error, "a cluster has 1 to %d replicas, not %zu", REPLICAS_MAX,
                      options->n_members);
    bool has_self = false;
    for (size_t i = 0; i < options->n_members; i++) {
        const struct replica_member *member = &options->members[i];
        if (member->id <= 0 || strchr(member->name, '=') || strchr(member->address, '@'))
            return REFUSE(error, "the replica \"%s\" has an invalid id, name or address",
                          member->name);
        for (size_t j = 0; j < i; j++)
            if (options->members[j].id == member->id ||
                strcmp(options->members[j].address, member->address) == 0)
                return REFUSE(error, "the replicas \"%s\" and \"%s\" share an id or an address",
                              options->members[j].name, member->name);
        has_self |= member->id == options->id;
    }
    if (!has_self)
        return REFUSE(error, "no replica has the id %" PRId64, options->id);
    return true;
}

bool membership_first(const struct replica_options *options, struct buffer *out,
                      struct error *error)
{
    if (!check_members(options, error))
        return false;
    struct arena arena = {0};
    struct stored_member members[REPLICAS_MAX];
    for (size_t i = 0; i < options->n_members; i++) {
        const struct replica_member *member = &options->members[i];
        members[i] =
            (struct stored_member){member->id, RAFT_VOTER,
                                   arena_printf(&arena, "%s=%s@%s", member->name, member->address,
                                                member->site ? member->site : "")};
    }
    codec_encode(out, &membership_schema, &(struct membership){1, members, options->n_members});
    arena_close(&arena);
    return true;
}

void membership_encode(const struct raft_snapshot *snapshot, struct buffer *out)
{
    struct stored_member members[REPLICAS_MAX];
    struct membership membership = {(int64_t)snapshot->configuration_index, members,
                                    snapshot->configuration.n};
    ALLOT_ASSERT(membership.n_members <= REPLICAS_MAX);
    for (size_t i = 0; i < membership.n_members; i++) {
        const struct raft_server *server = &snapshot->configuration.servers[i];
        members[i] = (struct stored_member){(int64_t)server->id, server->role, server->address};
    }
    codec_encode(out, &membership_schema, &membership);
}

static bool add_members(const struct membership *membership,
                        struct raft_configuration *configuration)
{
    for (size_t i = 0; i < membership->n_members; i++) {
        const struct stored_member *member = &membership->members[i];
        if (i == REPLICAS_MAX || member->id <= 0 ||
            raft_configuration_add(configuration, (raft_id)member->id, member->spelled,
                                   (int)member->role) != 0)
            return false;
    }
    return membership->n_members > 0 && membership->index > 0;
}

bool membership_decode(struct bytes stored, struct raft_snapshot *snapshot, struct error *error)
{
    struct arena arena = {0};
    struct membership membership;
    raft_configuration_init(&snapshot->configuration);
    bool ok = codec_decode(stored, &membership_schema, CODEC_STRICT, &membership, &arena, error) &&
              (add_members(&membership, &snapshot->configuration) ||
               FAIL(error, ERROR_MALFORMED, "the list of replicas is invalid"));
    snapshot->configuration_index = (raft_index)membership.index;
    if (!ok)
        raft_configuration_close(&snapshot->configuration);
    arena_close(&arena);
    return ok;
}

bool membership_is_valid(struct bytes stored)
{
    struct raft_snapshot snapshot;
    struct error error;
    if (!membership_decode(stored, &snapshot, &error))
        return false;
    raft_configuration_close(&snapshot.configuration);
    return true;
}
