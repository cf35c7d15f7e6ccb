#include "core/line.h"

#include <endian.h>
#include <string.h>

#include "base/digest.h"
#include "base/text.h"

enum { DEPTH_MAX = 16, DIGITS_MAX = 18 };

/* clang-format off */
#define KEY(name) {name, "\"" name "\":", sizeof(name) + 2}
/* clang-format on */

static const struct key {
    const char *name;
    char spelled[16]; /* As Allot writes it. */
    size_t size;
} keys[LINE_KEYS] = {
    KEY("seq"),        KEY("time_ms"), KEY("kind"),      KEY("by"),        KEY("job"),
    KEY("attempt"),    KEY("budget"),  KEY("pool"),      KEY("user"),      KEY("budget_id"),
    KEY("milli_gpus"), KEY("from_ms"), KEY("to_ms"),     KEY("allocated"), KEY("final"),
    KEY("prev"),       KEY("reason"),  KEY("window_ms"), KEY("booking"),   KEY("milli_cpus"),
};

static const char escapes[] = "\"\\/bfnrt", escaped[] = "\"\\/\b\f\n\r\t";

struct cursor {
    const uint8_t *at, *end;
};

static inline bool take(struct cursor *cursor, uint8_t byte)
{
    bool found = cursor->at < cursor->end && *cursor->at == byte;
    cursor->at += found;
    return found;
}

static inline void skip_spaces(struct cursor *cursor)
{
    while (cursor->at < cursor->end && *cursor->at <= ' ' &&
           (*cursor->at == ' ' || *cursor->at == '\t' || *cursor->at == '\r'))
        cursor->at++;
}

/* Takes the byte, and any spaces on either side of it. */
static inline bool take_mark(struct cursor *cursor, uint8_t byte)
{
    skip_spaces(cursor);
    bool found = take(cursor, byte);
    skip_spaces(cursor);
    return found;
}

static bool take_digits(struct cursor *cursor)
{
    const uint8_t *start = cursor->at, *at = start;
    while (at < cursor->end && *at >= '0' && *at <= '9')
        at++;
    cursor->at = at;
    return at > start;
}

static bool take_number(struct cursor *cursor)
{
    take(cursor, '-');
    if ((!take(cursor, '0') && !take_digits(cursor)) || (take(cursor, '.') && !take_digits(cursor)))
        return false;
    if (!take(cursor, 'e') && !take(cursor, 'E'))
        return true;
    if (!take(cursor, '+'))
        take(cursor, '-');
    return take_digits(cursor);
}

/* Takes a whole number of 0 or more and returns it; or takes nothing, and returns -1. */
static inline int64_t take_whole(struct cursor *cursor)
{
    const uint8_t *start = cursor->at, *at = start;
    uint64_t number = 0;
    while (at < cursor->end && *at >= '0' && *at <= '9')
        number = number * 10 + (*at++ - '0');
    if (at == start || at - start > DIGITS_MAX || (*start == '0' && at - start > 1) ||
        (at < cursor->end && (*at == '.' || (*at | 0x20) == 'e')))
        return -1;
    cursor->at = at;
    return (int64_t)number;
}

/* The next four bytes, or as many as there are, as a string. */
static void peek(const struct cursor *cursor, char text[5])
{
    memset(text, 0, 5);
    memcpy(text, cursor->at, (size_t)min_i64(cursor->end - cursor->at, 4));
}

/* Takes what follows a backslash. */
static bool take_escape(struct cursor *cursor, uint32_t *point)
{
    char text[5];
    uint8_t pair[2];
    bool numbered = take(cursor, 'u');
    peek(cursor, text);
    if (numbered ? !hex_decode(text, pair, sizeof pair) : !*text || !strchr(escapes, *text))
        return false;
    *point = numbered ? (uint32_t)pair[0] << 8 | pair[1]
                      : (uint8_t)escaped[strchr(escapes, *text) - escapes];
    cursor->at += numbered ? 4 : 1;
    return true;
}

/* Skips printable ASCII other than a quote or a backslash, eight bytes at a time. A borrow can only
 * mark bytes after one that is rightly marked. */
static inline const uint8_t *skip_plain(const uint8_t *at, const uint8_t *end)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    for (uint64_t word; end - at >= 8; at += 8) {
        memcpy(&word, at, sizeof word);
        word = le64toh(word);
        uint64_t marks = word | (word - ' ' * ones) | ((word ^ '"' * ones) - ones) |
                         ((word ^ '\\' * ones) - ones);
        if (marks & 0x80 * ones)
            return at + __builtin_ctzll(marks & 0x80 * ones) / 8;
    }
    while (at < end && (int8_t)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

/* Takes what follows the opening quote. */
static bool take_string(struct cursor *cursor)
{
    for (;;) {
        cursor->at = skip_plain(cursor->at, cursor->end);
        if (take(cursor, '"'))
            return true;
        uint32_t point;
        char text[5];
        peek(cursor, text);
        size_t size = utf8_decode(text, &point);
        if (size > 1)
            cursor->at += size;
        else if (!take(cursor, '\\') || !take_escape(cursor, &point))
            return false;
    }
}

static bool take_word(struct cursor *cursor, const char *word)
{
    size_t size = strlen(word);
    bool found = (size_t)(cursor->end - cursor->at) >= size && !memcmp(cursor->at, word, size);
    cursor->at += found ? size : 0;
    return found;
}

static bool take_value(struct cursor *cursor, int depth)
{
    if (take(cursor, '"'))
        return take_string(cursor);
    if (cursor->at < cursor->end && *cursor->at <= '9')
        return take_number(cursor);
    bool is_object = take(cursor, '{');
    if (!is_object && !take(cursor, '['))
        return take_word(cursor, "true") || take_word(cursor, "false") || take_word(cursor, "null");
    uint8_t closer = is_object ? '}' : ']';
    if (take_mark(cursor, closer))
        return true;
    do {
        if (is_object && !(take(cursor, '"') && take_string(cursor) && take_mark(cursor, ':')))
            return false;
        if (depth == DEPTH_MAX || !take_value(cursor, depth + 1))
            return false;
    } while (take_mark(cursor, ','));
    return take(cursor, closer);
}

/* Whether the text, which is at least as long as `spelled`, starts with the key and its colon. */
static inline bool starts_with_key(const uint8_t *text, const struct key *key)
{
    if (key->size < 8)
        return !memcmp(text, key->spelled, 4) &&
               !memcmp(text + key->size - 4, key->spelled + key->size - 4, 4);
    return !memcmp(text, key->spelled, 8) &&
           !memcmp(text + key->size - 8, key->spelled + key->size - 8, 8);
}

/* Takes a key and its colon. `key` was the last one, and becomes this one, or -1 if it is another.
 * A usage line's come in the order of the table, so the next two there are tried first. */
static inline bool take_key(struct cursor *cursor, int *key)
{
    bool has_room = (size_t)(cursor->end - cursor->at) >= sizeof keys->spelled;
    for (int next = *key + 1; has_room && next <= *key + 2 && next < LINE_KEYS; next++) {
        if (starts_with_key(cursor->at, &keys[next])) {
            cursor->at += keys[next].size;
            skip_spaces(cursor);
            *key = next;
            return true;
        }
    }
    const uint8_t *start = cursor->at;
    if (!take(cursor, '"') || !take_string(cursor))
        return false;
    size_t size = (size_t)(cursor->at - start);
    for (*key = LINE_KEYS - 1; *key >= 0; --*key)
        if (keys[*key].size == size + 1 && !memcmp(keys[*key].spelled, start, size))
            break;
    return take_mark(cursor, ':');
}

static bool not_json(struct bytes text, const struct cursor *cursor, struct error *error)
{
    return FAIL(error, ERROR_MALFORMED, "it is not JSON for an object at column %td%s",
                cursor->at - text.data + 1, cursor->at == cursor->end ? ", where it ends" : "");
}

bool line_read(struct bytes text, struct line *line, struct buffer *others, struct error *error)
{
    struct cursor cursor = {text.data, text.data + text.size};
    int key = -1;
    *line = (struct line){0};
    if (!take_mark(&cursor, '{'))
        return not_json(text, &cursor, error);
    for (bool more = cursor.at == cursor.end || *cursor.at != '}'; more;
         more = take_mark(&cursor, ',')) {
        const uint8_t *start = cursor.at;
        if (!take_key(&cursor, &key))
            return not_json(text, &cursor, error);
        const uint8_t *value = cursor.at;
        int64_t number = take_whole(&cursor);
        if (number < 0 && !(take(&cursor, '"') ? take_string(&cursor) : take_value(&cursor, 1)))
            return not_json(text, &cursor, error);
        /* Either would let two readers see different values. */
        if (key < 0 ? memchr(start, '\\', (size_t)(value - start)) != NULL
                    : line->values[key].size != 0)
            return FAIL(error, ERROR_MALFORMED, "the key at column %td is %s",
                        start - text.data + 1, key < 0 ? "spelled with an escape" : "a duplicate");
        if (key >= 0) {
            line->values[key] = (struct bytes){value, (size_t)(cursor.at - value)};
            line->numbers[key] = number;
        } else if (others) {
            buffer_add(others, ",", others->size > 0);
            buffer_add(others, start, (size_t)(cursor.at - start));
        }
    }
    return (take_mark(&cursor, '}') && cursor.at == cursor.end) || not_json(text, &cursor, error);
}

const char *line_key_name(enum line_key key)
{
    return keys[key].name;
}

bool line_bool(const struct line *line, enum line_key key, bool *value)
{
    uint8_t first = line->values[key].size ? line->values[key].data[0] : 0;
    *value = first == 't';
    return first == 't' || first == 'f';
}

void line_unescape(struct buffer *out, struct bytes text)
{
    struct cursor cursor = {text.data, text.data + text.size};
    while (cursor.at < cursor.end) {
        const uint8_t *slash = memchr(cursor.at, '\\', (size_t)(cursor.end - cursor.at));
        uint32_t point;
        buffer_add(out, cursor.at, (size_t)((slash ? slash : cursor.end) - cursor.at));
        cursor.at = slash ? slash + 1 : cursor.end;
        if (!slash || !take_escape(&cursor, &point))
            return;
        /* Allot escapes nothing beyond the first plane, so half of a pair is not from a ledger. */
        point = point >= 0xd800 && point <= 0xdfff ? 0xfffd : point;
        int more = (point >= 0x80) + (point >= 0x800);
        buffer_add_byte(out, (uint8_t)("\x00\xc0\xe0"[more] | point >> 6 * more));
        while (more--)
            buffer_add_byte(out, (uint8_t)(0x80 | (point >> 6 * more & 0x3f)));
    }
}
