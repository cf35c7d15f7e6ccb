#include "executor/record.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "wire/codec.h"

/* On disk it is a big-endian length of this size, the msgpack, and padding. */
enum { LENGTH_BYTES = 2, FILE_BYTES_MAX = 1 << 20 };

static const struct field process_fields[] = {
    FIELD(1, process, pid),
    FIELD(2, process, start_ticks),
};
static SCHEMA(process);

static const struct field record_fields[] = {
    FIELD(1, record, boot),
    FIELD(2, record, port),
    FIELD(3, record, shim, .schema = &process_schema),
    FIELD(4, record, top, .schema = &process_schema),
    FIELD(5, record, uid),
    FIELD(6, record, started),
    FIELD(7, record, start_ms),
    FIELD(8, record, start_wall_ms),
    FIELD(9, record, noticed),
    FIELD(10, record, notice_ms),
    FIELD(11, record, ending),
    FIELD(12, record, ran_ms),
    FIELD(13, record, exit_code),
    FIELD(14, record, detail),
    FIELD(15, record, kill_ms),
    FIELD(16, record, suspect),
    FIELD(17, record, failing),
    FIELD(18, record, out_of_memory),
    FIELD(19, record, unsure),
    FIELD(20, record, requeue),
};
SCHEMA(record);

static bool write_record(const char *root, struct attempt_id id, const struct record *record,
                         int flags, struct error *error)
{
    struct buffer encoded = {0};
    codec_encode(&encoded, &record_schema, record);
    ALLOT_ASSERT(encoded.size <= RECORD_BYTES - LENGTH_BYTES);
    uint8_t page[RECORD_BYTES] = {(uint8_t)(encoded.size >> 8), (uint8_t)encoded.size};
    memcpy(page + LENGTH_BYTES, encoded.data, encoded.size);
    buffer_close(&encoded);

    struct spool_path path = spool_live_path(root, id, LIVE_RECORD);
    int file = open(path.text, O_WRONLY | O_CLOEXEC | flags, 0600);
    bool ok = (file >= 0 && write_all(file, (struct bytes){page, sizeof page})) ||
              FAIL(error, ERROR_SYSTEM, "cannot write %s: %s", path.text, strerror(errno));
    if (file >= 0) {
        close(file);
        if (!ok && (flags & O_EXCL))
            unlink(path.text);
    }
    return ok;
}

bool record_create(const char *root, struct attempt_id id, const struct record *record,
                   struct error *error)
{
    return write_record(root, id, record, O_CREAT | O_EXCL, error);
}

bool record_save(const char *root, struct attempt_id id, const struct record *record,
                 struct error *error)
{
    return write_record(root, id, record, 0, error);
}

static bool is_within(int64_t value, int64_t high)
{
    return value >= 0 && value <= high;
}

/* The leader refuses a whole batch of reports for one impossible number in it. */
static bool is_possible(const struct record *record)
{
    return is_within(record->port, UINT16_MAX) && is_within(record->exit_code, UINT8_MAX) &&
           is_within(record->ending, ENDING_LOST) && is_within(record->ran_ms, DURATION_MAX_MS) &&
           is_within(record->notice_ms, DURATION_MAX_MS) &&
           is_within(record->kill_ms, CLUSTER_TIME_MAX_MS) &&
           is_within(record->start_ms, CLUSTER_TIME_MAX_MS) &&
           is_within(record->start_wall_ms, CLUSTER_TIME_MAX_MS) &&
           strlen(record->detail) <= REASON_BYTES_MAX;
}

bool record_load(const char *root, struct attempt_id id, struct record *record, struct arena *arena,
                 struct error *error)
{
    struct spool_path path = spool_live_path(root, id, LIVE_RECORD);
    struct buffer page = {0};
    struct record loaded;
    bool ok = file_read(path.text, FILE_BYTES_MAX, &page, error);
    if (ok) {
        size_t size = page.size >= RECORD_BYTES ? (size_t)page.data[0] << 8 | page.data[1] : 0;
        ok = size && size <= RECORD_BYTES - LENGTH_BYTES &&
             codec_decode((struct bytes){page.data + LENGTH_BYTES, size}, &record_schema,
                          CODEC_LENIENT, &loaded, arena, error) &&
             is_possible(&loaded);
        if (ok)
            *record = loaded;
        else
            error_set(error, ERROR_MALFORMED, "%s is damaged", path.text);
    }
    buffer_close(&page);
    return ok;
}

int64_t record_age_ms(const struct record *record, int64_t now_ms)
{
    return record->started ? max_i64(now_ms - record->start_ms, 0) : 0;
}

struct report record_report(const struct record *record, struct attempt_id id, int64_t boot,
                            int64_t now_ms)
{
    int64_t age_ms = record_age_ms(record, now_ms);
    /* Only the wall clock reaches across a reboot. The age dates the start, and charges nothing. */
    if (record->started && record->boot != boot)
        age_ms =
            max_i64(min_i64(wall_ms() - record->start_wall_ms, DURATION_MAX_MS), record->ran_ms);
    return (struct report){
        .job = id.job,
        .attempt = id.attempt,
        .started = record->started,
        .age_ms = age_ms,
        .ran_ms = record->ending == ENDING_NONE ? age_ms : record->ran_ms,
        .noticed = record->noticed,
        .notice_ms = record->notice_ms,
        .ending = record->ending,
        .exit_code = record->exit_code,
        .suspect = record->suspect,
        .out_of_memory = record->out_of_memory,
        .unsure = record->unsure,
        .requeue = record->requeue,
        .failing = record->failing,
        .detail = record->detail,
        .port = record->started ? record->port : 0,
    };
}
