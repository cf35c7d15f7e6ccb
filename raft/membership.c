#include "raft/membership.h"

#include <string.h>

#include "wire/codec.h"

static const struct field replica_member_fields[] = {
    FIELD(1, replica_member, id),      FIELD(2, replica_member, name),
    FIELD(3, replica_member, address), FIELD(4, replica_member, site),
    FIELD(5, replica_member, disk),    FIELD(6, replica_member, is_learner),
};
static SCHEMA(replica_member);

static const struct field membership_fields[] = {
    LIST(1, membership, members, .schema = &replica_member_schema),
    FIELD(2, membership, own_disk),
    FIELD(3, membership, is_too_late),
};
static SCHEMA(membership);

const struct replica_member *membership_find(const struct membership *membership, int64_t id)
{
    for (size_t i = 0; i < membership->n_members; i++)
        if (membership->members[i].id == id)
            return &membership->members[i];
    return NULL;
}

bool membership_has_voter(const struct membership *membership, int64_t id)
{
    const struct replica_member *member = membership_find(membership, id);
    return member && !member->is_learner;
}

size_t membership_count_voters(const struct membership *membership)
{
    size_t count = 0;
    for (size_t i = 0; i < membership->n_members; i++)
        count += !membership->members[i].is_learner;
    return count;
}

bool membership_check_first(const struct replica_options *options, struct error *error)
{
    if (options->n_members < 1 || options->n_members > REPLICAS_MAX)
        return REFUSE(error, "a cluster has 1 to %d replicas, not %zu", REPLICAS_MAX,
                      options->n_members);
    bool has_self = false;
    for (size_t i = 0; i < options->n_members; i++) {
        const struct replica_member *member = &options->members[i];
        if (member->id <= 0)
            return REFUSE(error, "the replica \"%s\" has an invalid id", member->name);
        for (size_t j = 0; j < i; j++)
            if (options->members[j].id == member->id ||
                strcmp(options->members[j].address, member->address) == 0)
                return REFUSE(error, "the replicas \"%s\" and \"%s\" share an id or an address",
                              options->members[j].name, member->name);
        has_self |= member->id == options->id;
    }
    return has_self || REFUSE(error, "no replica has the id %" PRId64, options->id);
}

void membership_encode(const struct membership *membership, struct buffer *out)
{
    codec_encode(out, &membership_schema, membership);
}

static bool makes_sense(const struct membership *membership)
{
    if (membership->n_members > REPLICAS_MAX)
        return false;
    for (size_t i = 0; i < membership->n_members; i++) {
        const struct replica_member *member = &membership->members[i];
        if (member->id <= 0 || member->disk <= 0 ||
            membership_find(membership, member->id) != member)
            return false;
    }
    return membership->n_members ? membership_count_voters(membership) > 0
                                 : membership->own_disk > 0;
}

bool membership_decode(struct bytes stored, struct membership *membership, struct arena *arena,
                       struct error *error)
{
    return codec_decode(stored, &membership_schema, CODEC_STRICT, membership, arena, error) &&
           (makes_sense(membership) ||
            FAIL(error, ERROR_MALFORMED, "the list of replicas is invalid"));
}

bool membership_is_valid(struct bytes stored)
{
    struct arena arena = {0};
    struct membership membership;
    struct error error;
    bool ok = membership_decode(stored, &membership, &arena, &error) && membership.n_members;
    arena_close(&arena);
    return ok;
}

struct replica_member member_copy(const struct replica_member *member, struct arena *arena)
{
    struct replica_member copy = *member;
    copy.name = arena_copy_text(arena, member->name);
    copy.address = arena_copy_text(arena, member->address);
    copy.site = arena_copy_text(arena, member->site ? member->site : "");
    return copy;
}
