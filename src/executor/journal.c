#include "executor/journal.h"

#include <endian.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "core/launch_options.h"
#include "executor/attempt.h"
#include "wire/codec.h"

enum { JOURNAL_BYTES = 1 << 20, ENTRY_BYTES_MAX = 64 << 10 };

/* In a file: a 4-byte length, 4 bytes of the SHA-256 of what follows, and the msgpack. */
struct journal_entry {
    struct claim claim;
    int64_t start_wall_ms;
};

static const struct field journal_entry_fields[] = {
    FIELD(1, journal_entry, claim, .schema = &claim_schema),
    FIELD(2, journal_entry, start_wall_ms),
};
static SCHEMA(journal_entry);

struct entry_head {
    uint32_t size;
    uint8_t check[4];
};

static struct entry_head head_of(struct bytes encoded)
{
    struct entry_head head = {.size = htobe32((uint32_t)encoded.size)};
    struct digest digest = digest_of(encoded);
    memcpy(head.check, digest.bytes, sizeof head.check);
    return head;
}

/* Returns the file's size afterwards. */
static off_t append(const char *path, int flags, const struct journal_entry *entry)
{
    struct buffer bytes = {0};
    struct entry_head head = {0};
    buffer_add(&bytes, &head, sizeof head);
    codec_encode(&bytes, &journal_entry_schema, entry);
    head = head_of((struct bytes){bytes.data + sizeof head, bytes.size - sizeof head});
    memcpy(bytes.data, &head, sizeof head);
    off_t size = 0;
    int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW | flags, 0600);
    if (file >= 0) {
        write_all(file, buffer_bytes(&bytes));
        size = lseek(file, 0, SEEK_CUR);
        close(file);
    }
    buffer_close(&bytes);
    return size;
}

typedef VECTOR(struct journal_entry) entry_list;

/* What a crash or a full disk cut short is skipped. */
static void read_entries(const char *path, size_t start, entry_list *entries, struct arena *arena)
{
    struct buffer file = {0};
    struct error error;
    struct entry_head head;
    file_read(path, JOURNAL_BYTES + ENTRY_BYTES_MAX, &file, &error);
    for (size_t at = start; at + sizeof head <= file.size; at++) {
        memcpy(&head, file.data + at, sizeof head);
        struct bytes encoded = {file.data + at + sizeof head, be32toh(head.size)};
        if (encoded.size > ENTRY_BYTES_MAX || encoded.size > file.size - at - sizeof head)
            continue;
        struct entry_head expected = head_of(encoded);
        struct journal_entry entry;
        if (memcmp(&head, &expected, sizeof head) != 0 ||
            !codec_decode(encoded, &journal_entry_schema, CODEC_LENIENT, &entry, arena, &error))
            continue;
        VECTOR_PUSH(entries, entry);
        at += sizeof head + encoded.size - 1;
    }
    buffer_close(&file);
}

/* False, with a claim that is all zero, if the attempt has no description. */
static bool describe(const struct spool *spool, struct attempt_id id, struct claim *claim,
                     struct arena *arena)
{
    entry_list entries = {0};
    read_entries(spool_live_path(spool->root, id, LIVE_RECORD).text, RECORD_BYTES, &entries, arena);
    *claim = entries.count ? entries.items[entries.count - 1].claim : (struct claim){0};
    free(entries.items);
    return entries.count;
}

void journal_note_launch(const struct spool *spool, const struct assignment *assignment)
{
    struct attempt_id id = {assignment->job, assignment->attempt};
    struct claim claim = {
        .rank = assignment->rank,
        .nodes = assignment->nodes,
        .devices = assignment->devices,
        .n_devices = assignment->n_devices,
        .milli_gpus = assignment->milli_gpus,
        .milli_cpus = assignment->milli_cpus,
        .memory_mib = assignment->memory_mib,
        .min_runtime_ms = assignment->min_runtime_ms,
        .grace_ms = assignment->grace_ms,
        .time_limit_ms = assignment->time_limit_ms,
        .name = assignment->name,
        .budget = assignment->budget,
        .user = assignment->user,
        .runs_once = assignment->launch.launcher == LAUNCHER_ONCE,
    };
    append(spool_live_path(spool->root, id, LIVE_RECORD).text, 0,
           &(struct journal_entry){.claim = claim});
}

void journal_note_stop(const struct spool *spool, struct attempt_id id, int64_t stop)
{
    struct arena arena = {0};
    struct journal_entry entry = {0};
    if (stop && describe(spool, id, &entry.claim, &arena) && entry.claim.stop != stop) {
        entry.claim.stop = stop;
        append(spool_live_path(spool->root, id, LIVE_RECORD).text, 0, &entry);
    }
    arena_close(&arena);
}

static const char *journal_path(const struct spool *spool, bool is_older, struct arena *arena)
{
    return arena_printf(arena, "%s/journal%s", spool->root, is_older ? ".old" : "");
}

static struct report report_on(const struct spool *spool, const struct attempt *attempt)
{
    return record_report(&attempt->record, attempt->id, spool->boot, monotonic_ms());
}

void journal_note_release(const struct spool *spool, const struct attempt *attempt)
{
    struct arena arena = {0};
    struct journal_entry entry;
    if (describe(spool, attempt->id, &entry.claim, &arena)) {
        entry.claim.report = report_on(spool, attempt);
        entry.start_wall_ms = wall_ms() - entry.claim.report.age_ms;
        if (append(journal_path(spool, false, &arena), O_CREAT, &entry) >= JOURNAL_BYTES)
            (void)rename(journal_path(spool, false, &arena), journal_path(spool, true, &arena));
    }
    arena_close(&arena);
}

struct census journal_census(const struct spool *spool, const struct attempt *attempts,
                             struct arena *arena)
{
    entry_list past = {0};
    read_entries(journal_path(spool, true, arena), 0, &past, arena);
    read_entries(journal_path(spool, false, arena), 0, &past, arena);
    struct claim *claims = ARENA_NEW(arena, struct claim, past.count + HASH_COUNT(attempts));
    size_t count = 0;
    for (; count < past.count; count++) {
        struct report *report = &claims[count].report;
        claims[count] = past.items[count].claim;
        int64_t start_ms = max_i64(past.items[count].start_wall_ms, wall_ms() - DURATION_MAX_MS);
        int64_t age_ms = wall_ms() - start_ms;
        report->age_ms = report->started ? max_i64(age_ms, report->ran_ms) : 0;
    }
    for (const struct attempt *attempt = attempts; attempt; attempt = attempt->hh.next) {
        if (attempt->unlaunched.size)
            continue;
        describe(spool, attempt->id, &claims[count], arena);
        claims[count++].report = report_on(spool, attempt);
    }
    free(past.items);
    return (struct census){claims, count};
}
