#include "tests/unit/raft/script.h"

#include "wire/codec.h"

struct world_node *const node = &world.nodes[1];
static struct arena arena;

bool try_tell(int64_t from, struct packet packet, struct error *error)
{
    struct buffer bytes = {0};
    packet.to = packet.to_disk = 1;
    packet.from_disk = from;
    codec_encode(&bytes, &packet_schema, &packet);
    bool ok = consensus_receive(node->consensus, from, buffer_bytes(&bytes), error);
    buffer_close(&bytes);
    return ok;
}

void tell(int64_t from, struct packet packet)
{
    struct error error;
    if (!try_tell(from, packet, &error))
        fail_msg("%s", error.message);
}

struct packet last_sent(int64_t to, enum packet_kind kind)
{
    for (size_t i = world.packets.count; i-- > 0;) {
        struct packet packet;
        struct error error;
        assert_true(packet_decode(world.packets.items[i].bytes, &packet, &arena, &error));
        if (world.packets.items[i].to == to && packet.kind == kind)
            return packet;
    }
    return (struct packet){0};
}

void sync_disk(void)
{
    memory_disk_sync(&node->disk, SIZE_MAX);
    consensus_written(node->consensus);
}

void append(int64_t from, int64_t term, int64_t after, int64_t after_term, size_t count,
            int64_t commit)
{
    struct disk_entry entries[ENTRIES_MAX];
    for (size_t i = 0; i < count; i++)
        entries[i] = (struct disk_entry){term, COMMAND, bytes_of_text("entry")};
    tell(from, (struct packet){PACKET_APPEND, term, after, after_term, commit, .entries = entries,
                               .n_entries = count});
}

int64_t term(void)
{
    return consensus_status(node->consensus).term;
}

int64_t applied(void)
{
    return consensus_status(node->consensus).applied_index;
}

void acknowledge(int64_t from, int64_t index)
{
    tell(from, (struct packet){.kind = PACKET_APPENDED, .term = term(), .index = index});
}

struct packet campaign(void)
{
    world_drop_packets(&world);
    for (int64_t end_ms = world.now_ms + 1000;
         !last_sent(2, PACKET_ASK_VOTE).kind && world.now_ms < end_ms;) {
        world.now_ms = max_i64(world.now_ms, consensus_due_ms(node->consensus));
        consensus_tick(node->consensus);
    }
    return last_sent(2, PACKET_ASK_VOTE);
}

void grant(int64_t vote_term, bool pre_vote)
{
    tell(2, (struct packet){PACKET_VOTE, vote_term, .pre_vote = pre_vote, .granted = true});
}

void elect(void)
{
    int64_t new_term = campaign().term;
    grant(new_term, true);
    grant(new_term, false);
    assert_int_equal(node->machine.status.role, ROLE_LEADER);
}

void take_office(void)
{
    elect();
    sync_disk();
    acknowledge(2, consensus_status(node->consensus).last_index);
}

int set_up(void **state)
{
    (void)state;
    world_init(&world, 3, 1);
    world.options.checkpoint_entries = 10;
    world.options.trailing_entries = 2;
    for (int64_t id = 1; id <= 3; id++)
        world.members[id - 1].disk = id;
    world_start(&world, 1);
    /* Until then it suspects that there is a leader. */
    world.now_ms += 250;
    return 0;
}

int tear_down(void **state)
{
    (void)state;
    world_close(&world);
    arena_close(&arena);
    return 0;
}
