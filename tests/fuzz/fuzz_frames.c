/* Whatever arrives on a connection: a stream of frames, each kind of message and body, the views
 * that a client prints, and Raft packets. fuzz_commands.c has the requests' bodies. */
#include <string.h>

#include "raft/libraft.h"
#include "raft/membership.h"
#include "raft/packet.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/mutate.h"
#include "tests/fuzz/roundtrip.h"
#include "wire/backup.h"
#include "wire/board_views.h"
#include "wire/booking_views.h"
#include "wire/codec.h"
#include "wire/console.h"
#include "wire/entry.h"
#include "wire/frame.h"
#include "wire/ledger_views.h"
#include "wire/messages.h"
#include "wire/peer.h"
#include "wire/role_views.h"
#include "wire/tokens.h"
#include "wire/upkeep.h"
#include "wire/views.h"

enum { STREAM, PACKET, CONSOLE_DATA = 9, FIRST_VIEW = 21, FRAME_BYTES_MAX = 300 };

static const struct schema *const schemas[] = {
    [STREAM] = &message_schema, [PACKET] = &packet_schema,
    &peer_message_schema,       &entry_schema,
    &assignment_schema,         &welcome_schema,
    &stream_request_schema,     &stream_dial_schema,
    &stream_data_schema,        [CONSOLE_DATA] = &console_data_schema,
    &console_join_schema,       &console_start_schema,
    &console_wish_schema,       &console_state_schema,
    &heartbeat_schema,          &care_order_schema,
    &stream_place_schema,       &replica_list_schema,
    &epoch_notice_schema,       &key_notice_schema,
    &backup_page_schema,        [FIRST_VIEW] = &receipt_schema,
    &jobs_page_schema,          &job_view_schema,
    &budgets_view_schema,       &pools_view_schema,
    &nodes_view_schema,         &cluster_view_schema,
    &why_view_schema,           &vitals_schema,
    &usage_view_schema,         &owed_view_schema,
    &windows_view_schema,       &workload_page_schema,
    &users_page_schema,         &rehearsal_view_schema,
    &upkeep_view_schema,        &tokens_view_schema,
    &activity_view_schema,      &timeline_view_schema,
    &bookings_view_schema,      &offer_view_schema,
};

static void seed_packets(void)
{
    struct buffer membership = {0};
    struct replica_member members[] = {{1, "a", "a:1", "", 5, false},
                                       {2, "b", "b:1", "x", 6, true}};
    membership_encode(&(struct membership){members, COUNT_OF(members), .own_disk = 5}, &membership);
    struct disk_entry entries[] = {{2, RAFT_COMMAND, bytes_of_text("entry")},
                                   {2, ENTRY_MEMBERSHIP, buffer_bytes(&membership)}};
    struct packet_record record = {bytes_of_text("key"), bytes_of_text("value")};
    fuzz_seed_object(PACKET, &packet_schema,
                     &(struct packet){PACKET_APPEND, 2, 1, 1, .entries = entries, .n_entries = 2,
                                      .from_disk = 5});
    fuzz_seed_object(PACKET, &packet_schema,
                     &(struct packet){PACKET_COPY, 2, 1, 1, .membership = buffer_bytes(&membership),
                                      .records = &record, .n_records = 1, .from_disk = 5});
    buffer_close(&membership);
}

void fuzz_make_seeds(struct arena *arena)
{
    static const uint8_t two_frames[] = {0, 0, 0, 3, 0x81, 1, 7, 0, 0, 0, 1, 0x80};
    fuzz_seed_choice(STREAM, (struct bytes){two_frames, sizeof two_frames});
    seed_packets();
    for (size_t i = PACKET; i < COUNT_OF(schemas); i++)
        fuzz_seed_object(i, schemas[i], mutate_example(schemas[i], arena));
}

static void check_stream(struct bytes stream, struct arena *arena)
{
    size_t at = 0, before = 0;
    struct bytes frame;
    for (; frame_next(stream, &at, FRAME_BYTES_MAX, &frame) == FRAME_WHOLE; before = at) {
        ALLOT_ASSERT(frame.size <= FRAME_BYTES_MAX && at <= stream.size &&
                     frame.data + frame.size == stream.data + at);
        roundtrip_check(frame, &message_schema, arena);
        /* Had its last byte not arrived, it would have been waited for. */
        ALLOT_ASSERT(frame_next((struct bytes){stream.data, at - 1}, &before, FRAME_BYTES_MAX,
                                &frame) == FRAME_INCOMPLETE);
    }
    ALLOT_ASSERT(at == before);
}

static void check_packet(struct bytes data, struct arena *arena)
{
    struct packet packet;
    struct error error = {0};
    if (!fuzz_outcome(packet_decode(data, &packet, arena, &error), &error))
        return;
    /* The receiver copies a packet's entries as one run of bytes. */
    const uint8_t *end = data.data;
    for (size_t i = 0; i < packet.n_entries; i++) {
        struct bytes entry = packet.entries[i].data;
        ALLOT_ASSERT(entry.size && entry.data >= end);
        end = entry.data + entry.size;
    }
    ALLOT_ASSERT(end <= data.data + data.size);
}

static void check_piece(const struct console_data *piece)
{
    struct inbox inbox = {0};
    ALLOT_ASSERT(inbox_add(&inbox, &(struct console_data){.data = bytes_of_text("earlier")}));
    if (inbox_add(&inbox, piece))
        ALLOT_ASSERT(inbox.received >= piece->offset && inbox_taken(&inbox) >= 0);
    buffer_close(&inbox.data);
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    size_t choice = fuzz_choose(&input, COUNT_OF(schemas));
    if (choice == STREAM)
        check_stream(input, arena);
    if (choice == PACKET)
        check_packet(input, arena);
    const void *object = roundtrip_check(input, schemas[choice], arena);
    if (object && choice == CONSOLE_DATA)
        check_piece(object);
    if (object && choice >= FIRST_VIEW)
        roundtrip_check_json(schemas[choice], object);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed)
{
    struct mutator mutator = {.dice = {seed}};
    struct bytes input = {data, size};
    if (!size || dice_chance(&mutator.dice, 70))
        return LLVMFuzzerMutate(data, size, size_max);
    const struct schema *schema = schemas[fuzz_choose(&input, COUNT_OF(schemas))];
    struct bytes changed = mutate_encoded(&mutator, schema, input);
    if (changed.size < size_max) {
        memcpy(data + 1, changed.data, changed.size);
        size = 1 + changed.size;
    }
    arena_close(&mutator.arena);
    return size;
}
