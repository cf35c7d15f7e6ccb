#include "raft/packet.h"

#include "raft/libraft.h"
#include "raft/membership.h"
#include "wire/codec.h"

/* Far above any real term or index, and far below overflow. */
#define NUMBER_MAX (INT64_MAX / 2)

static const struct field disk_entry_fields[] = {
    FIELD(1, disk_entry, term),
    FIELD(2, disk_entry, type),
    FIELD(3, disk_entry, data),
};
static SCHEMA(disk_entry);

static const struct field packet_record_fields[] = {
    FIELD(1, packet_record, key),
    FIELD(2, packet_record, value),
};
static SCHEMA(packet_record);

static const struct field packet_fields[] = {
    FIELD(1, packet, kind),
    FIELD(2, packet, term),
    FIELD(3, packet, index),
    FIELD(4, packet, index_term),
    FIELD(5, packet, commit),
    FIELD(6, packet, rejected),
    LIST(7, packet, entries, .schema = &disk_entry_schema),
    FIELD(8, packet, pre_vote),
    FIELD(9, packet, disrupt_leader),
    FIELD(10, packet, granted),
    FIELD(11, packet, transfer),
    FIELD(12, packet, part),
    FIELD(13, packet, is_last),
    FIELD(14, packet, membership),
    LIST(15, packet, records, .schema = &packet_record_schema),
    FIELD(16, packet, to),
    FIELD(17, packet, from_disk),
    FIELD(18, packet, to_disk),
    FIELD(19, packet, run),
    FIELD(20, packet, sent_ms),
    FIELD(21, packet, founders),
    FIELD(22, packet, reach),
    FIELD(23, packet, leads),
};
SCHEMA(packet);

static bool has_valid_numbers(const struct packet *packet)
{
    const int64_t numbers[] = {packet->term,     packet->index, packet->index_term, packet->commit,
                               packet->rejected, packet->part,  packet->sent_ms};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (numbers[i] < 0 || numbers[i] > NUMBER_MAX)
            return false;
    bool names_entry = packet->kind == PACKET_APPEND || packet->kind == PACKET_COPY;
    return packet->kind >= PACKET_APPEND && packet->kind <= PACKET_BUSY && packet->term > 0 &&
           packet->from_disk > 0 && packet->index_term <= packet->term &&
           (!names_entry || (packet->index > 0) == (packet->index_term > 0));
}

static bool has_valid_contents(const struct packet *packet)
{
    int64_t term = max_i64(packet->index_term, 1);
    for (size_t i = 0; i < packet->n_entries; i++) {
        const struct disk_entry *entry = &packet->entries[i];
        if (entry->term < term || entry->term > packet->term || entry->type < RAFT_COMMAND ||
            entry->type > ENTRY_MEMBERSHIP || !entry->data.size ||
            (entry->type == ENTRY_MEMBERSHIP && !membership_is_valid(entry->data)))
            return false;
        term = entry->term;
    }
    for (size_t i = 0; i < packet->n_records; i++) {
        const struct packet_record *record = &packet->records[i];
        if (!record->key.size || record->key.size > RECORD_KEY_BYTES_MAX || !record->value.size)
            return false;
    }
    return packet->kind != PACKET_COPY ||
           (packet->index && membership_is_valid(packet->membership));
}

bool packet_decode(struct bytes data, struct packet *packet, struct arena *arena,
                   struct error *error)
{
    if (!codec_decode(data, &packet_schema, CODEC_STRICT, packet, arena, error))
        return false;
    if (!has_valid_numbers(packet) || !has_valid_contents(packet))
        return FAIL(error, ERROR_MALFORMED, "a Raft packet of kind %" PRId64 " makes no sense",
                    packet->kind);
    return true;
}
