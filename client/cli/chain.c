#include "client/cli/chain.h"

#include <jansson.h>
#include <string.h>
#include <uthash.h>

/* How far one attempt has been charged. */
struct tile {
    int64_t key[2]; /* The job and the attempt. */
    int64_t to_ms, line;
    UT_hash_handle hh;
};

#define BAD(error, ...) FAIL((error), ERROR_MALFORMED, __VA_ARGS__)

void chain_close(struct chain *chain)
{
    HASH_CLEAR(hh, chain->tiles);
    arena_close(&chain->arena);
}

static bool get_number(const json_t *entry, const char *key, int64_t *number, struct error *error)
{
    const json_t *value = json_object_get(entry, key);
    *number = json_integer_value(value);
    return (json_is_integer(value) && *number >= 0) ||
           BAD(error, "\"%s\" is missing, or is not a whole number of 0 or more", key);
}

static bool get_text(const json_t *entry, const char *key, const char **text, struct error *error)
{
    *text = json_string_value(json_object_get(entry, key));
    return *text || BAD(error, "\"%s\" is missing, or is not text", key);
}

static bool check_usage(struct chain *chain, const json_t *entry, struct error *error)
{
    int64_t key[2], from_ms, to_ms, milli_gpus;
    const char *name;
    if (!get_number(entry, "job", &key[0], error) ||
        !get_number(entry, "attempt", &key[1], error) ||
        !get_number(entry, "from_ms", &from_ms, error) ||
        !get_number(entry, "to_ms", &to_ms, error) ||
        !get_number(entry, "milli_gpus", &milli_gpus, error) ||
        !get_text(entry, "budget", &name, error) || !get_text(entry, "pool", &name, error))
        return false;
    if (!json_is_boolean(json_object_get(entry, "allocated")))
        return BAD(error, "\"allocated\" is missing, or is neither true nor false");
    if (to_ms < from_ms)
        return BAD(error, "this usage ends before it starts");

    struct tile *tile;
    HASH_FIND(hh, chain->tiles, key, sizeof key, tile);
    if (!tile) {
        tile = ARENA_NEW(&chain->arena, struct tile, 1);
        memcpy(tile->key, key, sizeof key);
        HASH_ADD(hh, chain->tiles, key, sizeof key, tile);
    } else if (from_ms != tile->to_ms) {
        return BAD(error,
                   "the usage of job %" PRId64 ", attempt %" PRId64 " has %s of %" PRId64
                   " ms after line %" PRId64,
                   key[0], key[1], from_ms > tile->to_ms ? "a gap" : "an overlap",
                   max_i64(from_ms - tile->to_ms, tile->to_ms - from_ms), tile->line);
    }
    tile->to_ms = to_ms;
    tile->line = chain->lines + 1;
    chain->usage_lines++;
    return true;
}

static bool check_entry(struct chain *chain, const json_t *entry, struct error *error)
{
    int64_t seq, time_ms;
    const char *kind, *prev;
    char expected[DIGEST_HEX_SIZE];
    if (!get_number(entry, "seq", &seq, error) || !get_number(entry, "time_ms", &time_ms, error) ||
        !get_text(entry, "kind", &kind, error) || !get_text(entry, "prev", &prev, error))
        return false;
    if (seq != chain->lines + 1)
        return BAD(error, "its seq is %" PRId64 ", so a line is missing, repeated or out of order",
                   seq);
    hex_encode(chain->head_hash.bytes, DIGEST_BYTES, expected);
    if (strcmp(prev, expected) != 0)
        return chain->lines ? BAD(error,
                                  "its prev is not the hash of line %" PRId64
                                  ", so one of the two has been changed",
                                  chain->lines)
                            : BAD(error, "the first line's prev must be 64 zeros");
    return strcmp(kind, "usage") != 0 || check_usage(chain, entry, error);
}

static bool check_line(struct chain *chain, struct bytes line, struct error *error)
{
    if (!line.size)
        return BAD(error, "it is empty");
    if (line.data[line.size - 1] == '\r')
        return BAD(error,
                   "it ends in CRLF, which changes its hash: restore the file's LF line ends");
    json_error_t why;
    json_t *entry = json_loadb((const char *)line.data, line.size, JSON_REJECT_DUPLICATES, &why);
    bool ok = entry ? check_entry(chain, entry, error)
                    : BAD(error, "it is not JSON at column %d: %s", why.column, why.text);
    json_decref(entry);
    return ok;
}

bool chain_add(struct chain *chain, struct bytes line, struct error *error)
{
    if (!check_line(chain, line, error)) {
        error_wrap(error, "line %" PRId64, chain->lines + 1);
        return false;
    }
    chain->head_hash = digest_of(line);
    chain->lines++;
    return true;
}
