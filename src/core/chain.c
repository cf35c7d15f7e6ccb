#include "core/chain.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#include "base/units.h"

enum { ENDED_JOBS = 1 << 18, OPEN_ATTEMPTS_MAX = 4000000 };

/* How far a running attempt has been charged. */
struct tile {
    int64_t key[2]; /* The job and the attempt. */
    int64_t to_ms, line;
    struct tile *spare;
    UT_hash_handle hh;
};

/* A job's last attempt to end. It is forgotten when a job ENDED_JOBS later takes its place. */
struct ended {
    int64_t job, attempt;
};

#define BAD(error, ...) FAIL((error), ERROR_MALFORMED, __VA_ARGS__)

struct head_text head_show(int64_t seq, const struct digest *hash)
{
    struct head_text shown;
    int size = snprintf(shown.text, sizeof shown.text, "%" PRId64 ":", seq);
    hex_encode(hash->bytes, DIGEST_BYTES, shown.text + size);
    return shown;
}

bool head_parse(const char *text, struct head *head, struct error *error)
{
    char seq[24] = "", hash[DIGEST_HEX_SIZE] = "", more;
    *head = (struct head){.whose = "the head that you gave"};
    return (sscanf(text, " %18[0-9]:%64s %c", seq, hash, &more) == 2 &&
            parse_integer(seq, 1, INT64_MAX, &head->seq, error) &&
            hex_decode(hash, head->hash.bytes, DIGEST_BYTES)) ||
           FAIL(error, ERROR_USAGE,
                "\"%s\" is not a head: `allot ledger head` prints a line's number, a colon and 64 "
                "hexadecimal digits",
                text);
}

void chain_close(struct chain *chain)
{
    HASH_CLEAR(hh, chain->tiles);
    free(chain->ended);
    arena_close(&chain->arena);
}

static bool get_number(const struct line *line, enum line_key key, int64_t *number,
                       struct error *error)
{
    return line_number(line, key, number) ||
           BAD(error, "\"%s\" is missing, or is not a whole number of 0 or more",
               line_key_name(key));
}

static bool get_text(const struct line *line, enum line_key key, struct bytes *text,
                     struct error *error)
{
    return line_text(line, key, text) ||
           BAD(error, "\"%s\" is missing, or is not text", line_key_name(key));
}

/* It costs far less than uthash's own. */
static unsigned hash_of(const int64_t key[2])
{
    return (unsigned)(((uint64_t)key[0] + ((uint64_t)key[1] << 20)) *
                          UINT64_C(0x9e3779b97f4a7c15) >>
                      32);
}

static struct tile *open_tile(struct chain *chain, const int64_t key[2], struct error *error)
{
    const struct ended *ended = chain->ended ? &chain->ended[key[0] % ENDED_JOBS] : NULL;
    if (ended && ended->job == key[0] && ended->attempt >= key[1]) {
        error_set(error, ERROR_MALFORMED,
                  "job %" PRId64 ", attempt %" PRId64 " has more usage after its final line",
                  key[0], key[1]);
        return NULL;
    }
    if (HASH_COUNT(chain->tiles) == OPEN_ATTEMPTS_MAX) {
        error_set(error, ERROR_MALFORMED, "over %d attempts have begun and not ended",
                  OPEN_ATTEMPTS_MAX);
        return NULL;
    }
    struct tile *tile =
        chain->spare_tiles ? chain->spare_tiles : ARENA_NEW(&chain->arena, struct tile, 1);
    chain->spare_tiles = tile->spare;
    *tile = (struct tile){.key = {key[0], key[1]}};
    HASH_ADD_BYHASHVALUE(hh, chain->tiles, key, sizeof tile->key, hash_of(key), tile);
    return tile;
}

static void close_tile(struct chain *chain, struct tile *tile)
{
    if (!chain->ended)
        chain->ended = must_alloc(ENDED_JOBS * sizeof *chain->ended);
    chain->ended[tile->key[0] % ENDED_JOBS] = (struct ended){tile->key[0], tile->key[1]};
    HASH_DEL(chain->tiles, tile);
    tile->spare = chain->spare_tiles;
    chain->spare_tiles = tile;
}

static bool lay_tile(struct chain *chain, const int64_t key[2], int64_t from_ms, int64_t to_ms,
                     bool final, struct error *error)
{
    struct tile *tile;
    HASH_FIND_BYHASHVALUE(hh, chain->tiles, key, sizeof tile->key, hash_of(key), tile);
    if (tile && from_ms != tile->to_ms)
        return BAD(error,
                   "the usage of job %" PRId64 ", attempt %" PRId64 " has %s of %" PRId64
                   " ms after line %" PRId64,
                   key[0], key[1], from_ms > tile->to_ms ? "a gap" : "an overlap",
                   max_i64(from_ms - tile->to_ms, tile->to_ms - from_ms), tile->line);
    if (!tile && !(tile = open_tile(chain, key, error)))
        return false;
    tile->to_ms = to_ms;
    tile->line = chain->lines + 1;
    if (final)
        close_tile(chain, tile);
    return true;
}

/* For the three kinds of line about an attempt's time; any other passes. */
static bool check_usage(struct chain *chain, const struct line *line, struct error *error)
{
    bool usage = line_is_kind(line, "usage"), end = !usage && line_is_kind(line, "usage_end"), flag;
    int64_t key[2], from_ms, to_ms, milli_gpus;
    struct bytes name;
    if (!usage && !end && !line_is_kind(line, "refund"))
        return true;
    if (!get_number(line, LINE_JOB, &key[0], error) ||
        !get_number(line, LINE_ATTEMPT, &key[1], error) ||
        !get_number(line, LINE_TO_MS, &to_ms, error))
        return false;
    if (end)
        return lay_tile(chain, key, to_ms, to_ms, true, error);
    if (!get_number(line, LINE_FROM_MS, &from_ms, error) ||
        !get_number(line, LINE_MILLI_GPUS, &milli_gpus, error) ||
        !get_text(line, LINE_BUDGET, &name, error) || !get_text(line, LINE_POOL, &name, error))
        return false;
    if (to_ms < from_ms)
        return BAD(error, "this usage ends before it starts");
    if (!usage)
        return true;
    if (!line_bool(line, LINE_ALLOCATED, &flag))
        return BAD(error, "\"allocated\" is missing, or is neither true nor false");
    chain->usage_lines++;
    return lay_tile(chain, key, from_ms, to_ms, line_bool(line, LINE_FINAL, &flag) && flag, error);
}

static bool check_heads(const struct chain *chain, int64_t seq, const struct digest *hash,
                        struct error *error)
{
    for (size_t i = 0; i < chain->n_heads; i++)
        if (chain->heads[i].seq == seq && memcmp(&chain->heads[i].hash, hash, sizeof *hash) != 0)
            return BAD(error,
                       "the hash at seq %" PRId64 " differs from %s, so the two are not the same "
                       "ledger up to there: that line or an earlier one has been rewritten",
                       seq, chain->heads[i].whose);
    return true;
}

/* Takes the line before a part's first on trust, unless there is a head for it. */
static bool begin_part(struct chain *chain, int64_t seq, struct bytes prev, struct error *error)
{
    if (!chain->partial)
        return BAD(error,
                   "its seq is %" PRId64 ", so this is only part of a ledger, or its start has "
                   "been cut off: --partial checks a part",
                   seq);
    chain->seq = seq - 1;
    if (!hex_decode(arena_copy(&chain->arena, prev.data, prev.size), chain->head_hash.bytes,
                    DIGEST_BYTES))
        return BAD(error, "its prev is not 64 hexadecimal digits");
    return check_heads(chain, chain->seq, &chain->head_hash, error);
}

static bool check_link(struct chain *chain, const struct line *line, struct error *error)
{
    int64_t seq, time_ms;
    struct bytes kind, prev;
    char expected[DIGEST_HEX_SIZE];
    if (!get_number(line, LINE_SEQ, &seq, error) ||
        !get_number(line, LINE_TIME_MS, &time_ms, error) ||
        !get_text(line, LINE_KIND, &kind, error) || !get_text(line, LINE_PREV, &prev, error) ||
        (!chain->lines && seq > 1 && !begin_part(chain, seq, prev, error)))
        return false;
    if (seq != chain->seq + 1)
        return BAD(error, "its seq is %" PRId64 ", so a line is missing, repeated or out of order",
                   seq);
    hex_encode(chain->head_hash.bytes, DIGEST_BYTES, expected);
    if (prev.size == sizeof expected - 1 && memcmp(prev.data, expected, prev.size) == 0)
        return true;
    if (!chain->lines)
        return BAD(error, "the first line's prev must be 64 zeros, or in a part a lower-case hash");
    return BAD(error,
               "its prev is not the hash of line %" PRId64 ", so one of the two has been changed",
               chain->lines);
}

static bool starts_with(struct bytes line, const char *start)
{
    return line.size >= strlen(start) && memcmp(line.data, start, strlen(start)) == 0;
}

/* What an editor, a spreadsheet or a shell does to a file that it saves. */
static bool check_encoding(struct bytes line, struct error *error)
{
    if (!line.size)
        return BAD(error, "it is empty");
    if (line.data[line.size - 1] == '\r' && line.data[0] == '{')
        return BAD(error, "it ends in CRLF, which changes its hash: the file has been saved again, "
                          "so restore its LF line ends with dos2unix, or export it afresh");
    if (line.data[0] == '{' && (line.size < 2 || line.data[1]))
        return true;
    if (starts_with(line, "\xef\xbb\xbf"))
        return BAD(error,
                   "it starts with a byte-order mark (BOM), which changes its hash: the file "
                   "has been saved again, so remove that with dos2unix, or export it afresh");
    if (starts_with(line, "\xff\xfe") || starts_with(line, "\xfe\xff") ||
        memchr(line.data, 0, line.size < 2 ? 1 : 2))
        return BAD(error,
                   "it is UTF-16, and hashes are of UTF-8: the file has been saved again, so "
                   "convert it with dos2unix, or export it afresh");
    if (starts_with(line, "\x1f\x8b"))
        return BAD(error, "it is compressed: use `zcat FILE | allot ledger verify -`");
    return !starts_with(line, "seq,") ||
           BAD(error, "it is CSV, which does not keep the hashed bytes: export it as JSON Lines");
}

bool chain_add(struct chain *chain, struct bytes line, struct error *error)
{
    struct digest hash = digest_of(line);
    if (!check_encoding(line, error) || !line_read(line, &chain->line, NULL, error) ||
        !check_link(chain, &chain->line, error) || !check_usage(chain, &chain->line, error) ||
        !check_heads(chain, chain->seq + 1, &hash, error)) {
        error_wrap(error, "line %" PRId64, chain->lines + 1);
        return false;
    }
    chain->head_hash = hash;
    chain->seq++;
    chain->lines++;
    return true;
}

bool chain_finish(const struct chain *chain, struct error *error)
{
    for (size_t i = 0; i < chain->n_heads; i++) {
        const struct head *head = &chain->heads[i];
        if (head->seq > chain->seq)
            return BAD(error,
                       "it ends at seq %" PRId64 ", and %s is at seq %" PRId64
                       ": it has been truncated, or is older than that head",
                       chain->seq, head->whose, head->seq);
        if (head->seq < chain->seq - chain->lines)
            return BAD(error,
                       "it begins at seq %" PRId64 ", too late to be checked against %s: export "
                       "it with --after %" PRId64,
                       chain->seq - chain->lines + 1, head->whose, head->seq);
    }
    return true;
}
