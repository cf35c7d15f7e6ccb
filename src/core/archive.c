#include "core/archive.h"

#include <string.h>

static const struct field blob_fields[] = {FIELD(1, blob, data)};
SCHEMA(blob);

static const struct field counter_fields[] = {FIELD(1, counter, count)};
SCHEMA(counter);

static const struct field ticket_fields[] = {
    FIELD(1, ticket, time_ms),
    FIELD(2, ticket, job),
};
SCHEMA(ticket);

void record_key_add(struct record_key *key, struct bytes bytes)
{
    ALLOT_ASSERT(bytes.size <= sizeof key->data - key->size);
    memcpy(key->data + key->size, bytes.data, bytes.size);
    key->size += bytes.size;
}

void record_key_add_id(struct record_key *key, int64_t id)
{
    uint8_t bytes[8];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)((uint64_t)id >> (56 - 8 * i));
    record_key_add(key, (struct bytes){bytes, sizeof bytes});
}

int64_t record_key_id(struct bytes key, size_t place)
{
    ALLOT_ASSERT(key.size >= 1 + 8 * (place + 1));
    uint64_t id = 0;
    for (size_t i = 0; i < 8; i++)
        id = id << 8 | key.data[1 + 8 * place + i];
    return (int64_t)id;
}

struct record_key record_key(enum record_kind kind, int64_t id)
{
    struct record_key key = {1, {(uint8_t)kind}};
    record_key_add_id(&key, id);
    return key;
}

struct record_key record_key2(enum record_kind kind, int64_t id, int64_t second)
{
    struct record_key key = record_key(kind, id);
    record_key_add_id(&key, second);
    return key;
}

static struct record_key blob_key(enum record_kind kind, const struct digest *name)
{
    struct record_key key = {1, {(uint8_t)kind}};
    record_key_add(&key, (struct bytes){name->bytes, DIGEST_BYTES});
    return key;
}

int64_t counter_add(struct archive *archive, struct record_key key, int64_t change,
                    struct arena *arena)
{
    struct counter users;
    if (!archive->get(archive, &key, &counter_schema, &users, arena))
        users.count = 0;
    users.count += change;
    if (users.count > 0)
        archive->put(archive, &key, &counter_schema, &users);
    else
        archive->remove(archive, &key);
    return users.count;
}

struct digest blob_hold(struct archive *archive, struct bytes data, struct arena *arena)
{
    if (!data.size)
        return (struct digest){{0}};
    struct digest name = digest_of(data);
    struct record_key key = blob_key(RECORD_BLOB, &name);
    if (counter_add(archive, blob_key(RECORD_BLOB_USERS, &name), 1, arena) == 1)
        archive->put(archive, &key, &blob_schema, &(struct blob){data});
    return name;
}

void blob_hold_more(struct archive *archive, const struct digest *name, int64_t holders,
                    struct arena *arena)
{
    counter_add(archive, blob_key(RECORD_BLOB_USERS, name), holders, arena);
}

bool blob_is_held(struct archive *archive, const struct digest *name, struct arena *arena)
{
    struct record_key data = blob_key(RECORD_BLOB, name), users = blob_key(RECORD_BLOB_USERS, name);
    return digest_is_zero(name) ||
           (archive->get(archive, &data, &blob_schema, &(struct blob){0}, arena) &&
            archive->get(archive, &users, &counter_schema, &(struct counter){0}, arena));
}

void blob_release(struct archive *archive, const struct digest *name, struct arena *arena)
{
    struct record_key key = blob_key(RECORD_BLOB, name);
    if (!digest_is_zero(name) &&
        counter_add(archive, blob_key(RECORD_BLOB_USERS, name), -1, arena) <= 0)
        archive->remove(archive, &key);
}

struct bytes blob_read(struct archive *archive, const struct digest *name, struct arena *arena)
{
    struct record_key key = blob_key(RECORD_BLOB, name);
    struct blob blob = {0};
    if (!digest_is_zero(name))
        ALLOT_ASSERT(archive->get(archive, &key, &blob_schema, &blob, arena));
    return blob.data;
}
