#include "storage/ring.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "storage/fault.h"
#include "storage/sector.h"

/* The file is one block, whose first sector holds the number of extents, and then the extents. */
enum {
    BLOCK_SECTORS = 8, /* Writes are of whole blocks. */
    EXTENT_SECTORS = RING_FIRST_POSITION,
    GROWTH_EXTENTS_MAX = 16,
};

/* Starts a batch. The checksum tells it from a mixture of two that were each cut short. */
struct batch_head {
    uint32_t size, checksum;
};

struct ring {
    char *directory;
    uint32_t seal;
    int reader, writer; /* The second bypasses the page cache where it can. */
    size_t n_extents;
    int64_t first_turn;        /* A turn is a position over EXTENT_SECTORS. */
    VECTOR(size_t) used, free; /* Extents; the first by turn, from `first_turn`. */
    int64_t end;
    struct sector *stage; /* An extent's worth. Its last block written is the file's. */
};

static size_t place_of(size_t extent, size_t sector)
{
    return BLOCK_SECTORS + extent * EXTENT_SECTORS + sector;
}

static struct sector *new_sectors(size_t count)
{
    void *sectors = aligned_alloc((size_t)BLOCK_SECTORS * SECTOR_BYTES, count * SECTOR_BYTES);
    ALLOT_ASSERT(sectors);
    return memset(sectors, 0, count * SECTOR_BYTES);
}

static void blank(struct sector *sectors, size_t count, uint32_t seal, size_t place)
{
    memset(sectors, 0, count * SECTOR_BYTES);
    for (size_t i = 0; i < count; i++)
        sector_stamp(&sectors[i], seal, place + i, 0, 0);
}

static void write_sectors(struct ring *ring, const struct sector *sectors, size_t count,
                          size_t place)
{
    for (size_t done = 0, size = count * SECTOR_BYTES; done < size;) {
        ssize_t put = pwrite(ring->writer, (const char *)sectors + done, size - done,
                             (off_t)(place * SECTOR_BYTES + done));
        int flags = put < 0 && errno == EINVAL ? fcntl(ring->writer, F_GETFL) : 0;
        /* The disk has larger blocks, or a short write left the rest unaligned. */
        if (flags & O_DIRECT && fcntl(ring->writer, F_SETFL, flags & ~O_DIRECT) == 0)
            continue;
        if (put <= 0)
            fault_failure(ring->directory, "write", strerror(put ? errno : EIO));
        done += (size_t)put;
    }
}

static void sync_file(struct ring *ring)
{
    if (fdatasync(ring->writer) != 0)
        fault_failure(ring->directory, "write", strerror(errno));
}

static void read_sectors(struct ring *ring, struct sector *sectors, size_t count, size_t place)
{
    ssize_t got = pread(ring->reader, sectors, count * SECTOR_BYTES, (off_t)(place * SECTOR_BYTES));
    if (got < 0)
        fault_failure(ring->directory, "read", strerror(errno));
    if ((size_t)got != count * SECTOR_BYTES)
        fault_damage(ring->directory, "the log's file has been cut short");
    for (size_t i = 0; i < count; i++)
        if (sectors[i].checksum != sector_checksum(&sectors[i], ring->seal, place + i))
            fault_damage(ring->directory, "a sector of the log does not match its checksum");
}

static bool is_absent_or_holds(const char *path, struct bytes contents)
{
    struct buffer found = {0};
    struct error error;
    bool ok = file_read(path, contents.size, &found, &error)
                  ? bytes_compare(buffer_bytes(&found), contents) == 0
                  : error.code == ERROR_NOT_FOUND;
    buffer_close(&found);
    return ok;
}

bool ring_create(const char *directory, uint32_t seal, struct error *error)
{
    size_t count = place_of(1, 0);
    struct sector *sectors = new_sectors(count);
    struct buffer path = {0};
    blank(sectors, count, seal, 0);
    sector_stamp(sectors, seal, 0, 1, 0);
    buffer_printf(&path, "%s/log", directory);
    struct bytes contents = {(uint8_t *)sectors, count * SECTOR_BYTES};
    bool ok = is_absent_or_holds(buffer_text(&path), contents)
                  ? file_replace(buffer_text(&path), contents, 0600, error)
                  : REFUSE(error,
                           "%s is in the way of a new replica's log: move it, or put back the "
                           "files data.mdb and owner that went with it",
                           buffer_text(&path));
    buffer_close(&path);
    free(sectors);
    return ok;
}

/* The extents count only once they are durable, so a crash leaves no unsound sector in use. */
static void grow(struct ring *ring, size_t needed)
{
    size_t count = ring->n_extents + needed +
                   (size_t)min_i64((int64_t)ring->n_extents / 2, GROWTH_EXTENTS_MAX);
    struct sector *sectors = new_sectors(EXTENT_SECTORS);
    for (size_t extent = ring->n_extents; extent < count; extent++) {
        blank(sectors, EXTENT_SECTORS, ring->seal, place_of(extent, 0));
        write_sectors(ring, sectors, EXTENT_SECTORS, place_of(extent, 0));
        VECTOR_PUSH(&ring->free, extent);
    }
    sync_file(ring);
    blank(sectors, BLOCK_SECTORS, ring->seal, 0);
    sector_stamp(sectors, ring->seal, 0, (int64_t)count, 0);
    write_sectors(ring, sectors, BLOCK_SECTORS, 0);
    sync_file(ring);
    ring->n_extents = count;
    free(sectors);
}

/* Makes `used` reach this position. */
static void reserve(struct ring *ring, int64_t last)
{
    size_t wanted = (size_t)(last / EXTENT_SECTORS - ring->first_turn) + 1;
    if (wanted > ring->used.count + ring->free.count)
        grow(ring, wanted - ring->used.count - ring->free.count);
    while (ring->used.count < wanted)
        VECTOR_PUSH(&ring->used, ring->free.items[--ring->free.count]);
}

static size_t extent_at(const struct ring *ring, int64_t position)
{
    return ring->used.items[position / EXTENT_SECTORS - ring->first_turn];
}

static int64_t count_sectors(size_t batch_size)
{
    return divide_up((int64_t)(sizeof(struct batch_head) + batch_size), SECTOR_DATA_BYTES);
}

static void fill(struct sector *sector, size_t from, struct bytes *rest)
{
    size_t size = rest->size < SECTOR_DATA_BYTES - from ? rest->size : SECTOR_DATA_BYTES - from;
    memcpy(sector->data + from, rest->data, size);
    memset(sector->data + from + size, 0, SECTOR_DATA_BYTES - from - size);
    *rest = (struct bytes){rest->data + size, rest->size - size};
}

/* The earlier sectors of the first block are written again as they were. */
void ring_append(struct ring *ring, struct bytes batch)
{
    ALLOT_ASSERT(batch.size && batch.size <= UINT32_MAX);
    struct batch_head head = {htobe32((uint32_t)batch.size), htobe32(checksum_add(0, batch))};
    int64_t start = ring->end, end = start + count_sectors(batch.size);
    reserve(ring, end - 1);
    while (ring->end < end) {
        size_t base = place_of(extent_at(ring, ring->end), 0);
        size_t at = (size_t)(ring->end % EXTENT_SECTORS), first = at - at % BLOCK_SECTORS;
        for (; at < EXTENT_SECTORS && ring->end < end; at++, ring->end++) {
            size_t skip = ring->end == start ? sizeof head : 0;
            memcpy(ring->stage[at].data, &head, skip);
            fill(&ring->stage[at], skip, &batch);
            sector_stamp(&ring->stage[at], ring->seal, base + at, ring->end, ring->end - start);
        }
        size_t padding = -at % BLOCK_SECTORS;
        blank(ring->stage + at, padding, ring->seal, base + at);
        write_sectors(ring, ring->stage + first, at + padding - first, base + first);
    }
    sync_file(ring);
}

int64_t ring_end(const struct ring *ring)
{
    return ring->end;
}

void ring_release(struct ring *ring, int64_t position)
{
    ALLOT_ASSERT(position <= ring->end);
    if (position / EXTENT_SECTORS <= ring->first_turn)
        return;
    size_t count = (size_t)(position / EXTENT_SECTORS - ring->first_turn);
    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(&ring->free, ring->used.items[i]);
    ring->used.count -= count;
    memmove(ring->used.items, ring->used.items + count, ring->used.count * sizeof(size_t));
    ring->first_turn += (int64_t)count;
}

/* Returns where the whole batches end. */
static int64_t read_batches(struct ring *ring, int64_t start, batch_visitor *visit, void *context)
{
    struct sector *sectors = new_sectors(EXTENT_SECTORS);
    struct buffer batch = {0};
    int64_t limit = (ring->first_turn + (int64_t)ring->used.count) * EXTENT_SECTORS;
    for (int64_t from = start, at = start; at < limit; at++) {
        if (at == from || at % EXTENT_SECTORS == 0)
            read_sectors(ring, sectors, EXTENT_SECTORS, place_of(extent_at(ring, at), 0));
        const struct sector *sector = &sectors[at % EXTENT_SECTORS];
        if (sector_position(sector) != at || sector_batch(sector) != start)
            break;
        struct batch_head head;
        buffer_add(&batch, sector->data, SECTOR_DATA_BYTES);
        memcpy(&head, batch.data, sizeof head);
        struct bytes contents = {batch.data + sizeof head, be32toh(head.size)};
        if (at + 1 < start + count_sectors(contents.size))
            continue;
        if (checksum_add(0, contents) != be32toh(head.checksum))
            break;
        visit(context, start, contents);
        start = at + 1;
        batch.size = 0;
    }
    buffer_close(&batch);
    free(sectors);
    return start;
}

void ring_read(struct ring *ring, int64_t from, batch_visitor *visit, void *context)
{
    if (read_batches(ring, from, visit, context) != ring->end)
        fault_damage(ring->directory, "part of the log is missing");
}

/* Checks every sector, and notes each extent's turn by its first. Returns the latest batch that any
 * sector belongs to. */
static int64_t survey(struct ring *ring, int64_t *turns)
{
    int64_t latest = 0;
    for (size_t extent = 0; extent < ring->n_extents; extent++) {
        read_sectors(ring, ring->stage, EXTENT_SECTORS, place_of(extent, 0));
        turns[extent] = sector_position(ring->stage) / EXTENT_SECTORS;
        for (size_t i = 0; i < EXTENT_SECTORS; i++)
            latest = max_i64(latest, sector_batch(&ring->stage[i]));
    }
    return latest;
}

static void find_used(struct ring *ring, const int64_t *turns)
{
    for (size_t extent = 0; extent < ring->n_extents;) {
        bool is_next = turns[extent] == ring->first_turn + (int64_t)ring->used.count;
        if (is_next)
            VECTOR_PUSH(&ring->used, extent);
        extent = is_next ? 0 : extent + 1;
    }
}

static void free_the_rest(struct ring *ring, const int64_t *turns)
{
    for (size_t extent = 0; extent < ring->n_extents; extent++) {
        int64_t turn = turns[extent] - ring->first_turn;
        if (turn >= 0 && turn < (int64_t)ring->used.count)
            continue;
        VECTOR_PUSH(&ring->free, extent);
        /* A batch that was cut short began a turn here, which another extent may now get. */
        if (turn >= 0) {
            blank(ring->stage, BLOCK_SECTORS, ring->seal, place_of(extent, 0));
            write_sectors(ring, ring->stage, BLOCK_SECTORS, place_of(extent, 0));
        }
    }
}

/* Stages the last extent. A batch that was cut short loses its head, or the next, cut short in its
 * turn, might supply just the sectors that it lacks and bring it back. */
static void resume_extent(struct ring *ring)
{
    size_t base = place_of(extent_at(ring, ring->end), 0);
    size_t at = (size_t)(ring->end % EXTENT_SECTORS), first = at - at % BLOCK_SECTORS;
    read_sectors(ring, ring->stage, EXTENT_SECTORS, base);
    if (sector_position(&ring->stage[at]) != ring->end)
        return;
    blank(ring->stage + at, 1, ring->seal, base + at);
    write_sectors(ring, ring->stage + first, BLOCK_SECTORS, base + first);
}

static void recover(struct ring *ring, int64_t start, batch_visitor *visit, void *context)
{
    read_sectors(ring, ring->stage, BLOCK_SECTORS, 0);
    ring->n_extents = (size_t)sector_position(ring->stage);
    ring->first_turn = start / EXTENT_SECTORS;
    int64_t *turns = must_alloc(ring->n_extents * sizeof *turns), latest = survey(ring, turns);
    find_used(ring, turns);
    ring->end = read_batches(ring, start, visit, context);
    if (latest > ring->end || (start % EXTENT_SECTORS && !ring->used.count))
        fault_damage(ring->directory, "part of the log is missing");
    ring->used.count = (size_t)(divide_up(ring->end, EXTENT_SECTORS) - ring->first_turn);
    free_the_rest(ring, turns);
    free(turns);
    if (ring->end % EXTENT_SECTORS)
        resume_extent(ring);
    /* A process that was killed may have written its last batch and not synced it. */
    sync_file(ring);
}

struct ring *ring_open(const char *directory, uint32_t seal, int64_t start, batch_visitor *visit,
                       void *context, struct error *error)
{
    struct ring *ring = must_alloc(sizeof *ring);
    struct buffer path = {0};
    buffer_printf(&path, "%s/log", directory);
    ring->directory = must_copy_text(directory);
    ring->seal = seal;
    ring->stage = new_sectors(EXTENT_SECTORS);
    ring->reader = open(buffer_text(&path), O_RDONLY | O_CLOEXEC);
    if (ring->reader < 0 && errno == ENOENT)
        fault_damage(directory, "the file log is missing");
    ring->writer = ring->reader < 0 ? -1 : open(buffer_text(&path), O_WRONLY | O_CLOEXEC);
    if (ring->writer < 0) {
        error_set(error, ERROR_SYSTEM, "cannot open %s: %s", buffer_text(&path), strerror(errno));
        ring_close(ring);
        ring = NULL;
    } else {
        (void)fcntl(ring->writer, F_SETFL, O_DIRECT);
        recover(ring, start, visit, context);
    }
    buffer_close(&path);
    return ring;
}

void ring_close(struct ring *ring)
{
    if (!ring)
        return;
    if (ring->reader >= 0)
        close(ring->reader);
    if (ring->writer >= 0)
        close(ring->writer);
    free(ring->used.items);
    free(ring->free.items);
    free(ring->stage);
    free(ring->directory);
    free(ring);
}
