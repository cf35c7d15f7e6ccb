#include "server/machine.h"

#include "base/huge_heap.h"
#include "base/log.h"
#include "core/level.h"
#include "core/upkeep.h"
#include "wire/codec.h"
#include "wire/entry.h"

enum { TOIL_CHANGES = 2048 }; /* A few milliseconds' worth. */

static void count_change(struct machine *machine)
{
    if (++machine->changes % TOIL_CHANGES == 0 && machine->toiled)
        machine->toiled(machine);
}

static void archive_put(struct archive *archive, const struct record_key *key,
                        const struct schema *schema, const void *object)
{
    struct machine *machine = CONTAINER_OF(archive, struct machine, archive);
    ALLOT_ASSERT(!level_find_early_field(&machine->state, schema, object));
    machine->encoded.size = 0;
    codec_encode(&machine->encoded, schema, object);
    state_hash_change(&machine->hash, machine->records, record_key_bytes(key),
                      buffer_bytes(&machine->encoded));
    records_put(machine->records, record_key_bytes(key), buffer_bytes(&machine->encoded));
    count_change(machine);
}

static bool archive_get(struct archive *archive, const struct record_key *key,
                        const struct schema *schema, void *object, struct arena *arena)
{
    struct machine *machine = CONTAINER_OF(archive, struct machine, archive);
    struct bytes value;
    struct error error;
    if (!records_get(machine->records, record_key_bytes(key), &value))
        return false;
    if (!codec_decode(value, schema, CODEC_STRICT, object, arena, &error))
        log_fatal("a stored %s cannot be read: %s", schema->name, error.message);
    return true;
}

static void archive_remove(struct archive *archive, const struct record_key *key)
{
    struct machine *machine = CONTAINER_OF(archive, struct machine, archive);
    state_hash_change(&machine->hash, machine->records, record_key_bytes(key), (struct bytes){0});
    records_remove(machine->records, record_key_bytes(key));
    count_change(machine);
}

struct loading {
    struct state *state;
    struct arena arena;
    struct error *error;
    bool failed;
    struct huge_heap heap;
};

static bool load_record(void *context, struct bytes key, struct bytes value)
{
    struct loading *loading = context;
    int kind = key.data[0];
    if (kind >= RECORD_LIVE_END)
        return false;
    const struct schema *schema = state_record_schema(kind);
    loading->failed = true;
    if (!schema)
        return FAIL(loading->error, ERROR_MALFORMED,
                    "Allot " ALLOT_VERSION " knows no record of kind %d", kind);
    arena_reset(&loading->arena);
    void *record = arena_alloc(&loading->arena, schema->size);
    if (!codec_decode(value, schema, CODEC_STRICT, record, &loading->arena, loading->error))
        return false;
    state_restore(loading->state, (enum record_kind)kind, record);
    huge_heap_step(&loading->heap);
    loading->failed =
        !level_check_supported(loading->state->cluster.level, "the state", loading->error);
    return !loading->failed;
}

bool machine_restore(struct machine *machine, struct records *records, struct error *error)
{
    static const uint8_t first_kind = RECORD_CLUSTER;
    machine_close(machine);
    machine->archive = (struct archive){archive_put, archive_get, archive_remove};
    machine->records = records;
    state_init(&machine->state, &machine->archive);
    struct loading loading = {.state = &machine->state, .error = error};
    records_scan(records, (struct bytes){&first_kind, 1}, 0, load_record, &loading);
    huge_heap_end(&loading.heap);
    arena_close(&loading.arena);
    if (loading.failed)
        error_wrap(error, "the stored state is damaged or is from a newer version");
    return !loading.failed;
}

void machine_close(struct machine *machine)
{
    state_close(&machine->state);
    buffer_close(&machine->encoded);
    pulse_close(&machine->pulse);
    *machine = (struct machine){0};
}

static struct command *decode_entry(struct bytes bytes, struct entry *entry, struct arena *arena,
                                    struct error *error)
{
    if (!codec_decode(bytes, &entry_schema, CODEC_STRICT, entry, arena, error))
        return NULL;
    if (entry->format != ENTRY_FORMAT || entry->time_ms < 0 ||
        entry->time_ms > CLUSTER_TIME_MAX_MS) {
        error_set(error, ERROR_MALFORMED,
                  "it has format %" PRId64 " and time %" PRId64 "; this version reads format %d",
                  entry->format, entry->time_ms, ENTRY_FORMAT);
        return NULL;
    }
    struct command *commands = ARENA_NEW(arena, struct command, entry->n_commands);
    for (size_t i = 0; i < entry->n_commands; i++) {
        const struct entry_command *encoded = &entry->commands[i];
        const struct command_rule *rule = command_rule(encoded->type);
        if (!rule) {
            error_set(error, ERROR_MALFORMED, "it holds the unknown command %" PRId64,
                      encoded->type);
            return NULL;
        }
        void *body = arena_alloc(arena, rule->schema->size);
        if (!codec_decode(encoded->body, rule->schema, CODEC_STRICT, body, arena, error))
            return NULL;
        const struct upkeep_step *step =
            encoded->type == COMMAND_UPKEEP_STEP && !encoded->actor ? body : NULL;
        if (step && step->kind == UPKEEP_LEVEL && !level_check_supported(step->value, "it", error))
            return NULL;
        commands[i] = (struct command){
            encoded->type,        encoded->actor,   encoded->nonce, encoded->request_id,
            encoded->fingerprint, encoded->entropy, body,           encoded->copies,
            encoded->refusal};
    }
    return commands;
}

bool machine_apply(struct machine *machine, int64_t index, struct bytes entry,
                   machine_observer *observer, void *context, struct error *error)
{
    struct arena arena = {0};
    struct entry decoded;
    const struct command *commands = decode_entry(entry, &decoded, &arena, error);
    if (!commands) {
        error_wrap(error,
                   "Allot " ALLOT_VERSION " cannot apply log entry %" PRId64
                   ", and needs upgrading",
                   index);
        arena_close(&arena);
        return false;
    }
    machine->index = index;
    int64_t second = machine->state.cluster.now_ms / SECOND_MS;
    pulse_advance(&machine->pulse, &machine->state, decoded.time_ms);
    state_begin(&machine->state, decoded.time_ms);
    for (size_t i = 0; i < decoded.n_commands; i++) {
        struct receipt receipt;
        struct error refusal;
        bool accepted = command_apply(&machine->state, &commands[i], &receipt, &refusal);
        if (observer)
            observer(context, i, &receipt, accepted ? NULL : &refusal);
    }
    state_commit(&machine->state);
    if (machine->state.cluster.now_ms / SECOND_MS != second)
        state_hash_mark(&machine->hash, index);
    arena_close(&arena);
    return true;
}
