#include "base/text.h"

#include <string.h>

enum { COMPARED_BYTES_MAX = 128 };

size_t utf8_decode(const char *text, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    if (bytes[0] < 0x80) {
        *code_point = bytes[0];
        return 1;
    }
    if (bytes[0] < 0xc0 || bytes[0] > 0xf7)
        return 0;
    size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    uint32_t point = bytes[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3f);
    }
    if (point < smallest[size] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
        return 0;
    *code_point = point;
    return size;
}

/* The length of the printable character that starts the text, or 0. */
static inline size_t printable_size(const char *text)
{
    if (*text >= ' ' && *text <= '~')
        return 1;
    uint32_t point = 0;
    size_t size = utf8_decode(text, &point);
    bool control = point < 0x20 || (point >= 0x7f && point < 0xa0);
    bool reorders = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    return control || reorders ? 0 : size;
}

bool text_is_printable(const char *text)
{
    while (*text) {
        size_t size = printable_size(text);
        if (!size)
            return false;
        text += size;
    }
    return true;
}

void text_escape(struct buffer *out, const char *text)
{
    while (*text) {
        size_t size = printable_size(text);
        if (size)
            buffer_add(out, text, size);
        else if (*text == '\n' || *text == '\t')
            buffer_add_text(out, *text == '\n' ? "\\n" : "\\t");
        else
            buffer_printf(out, "\\x%02x", (uint8_t)*text);
        text += size ? size : 1;
    }
}

const char *text_after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

bool lines_next(struct bytes *lines, struct bytes *line)
{
    const uint8_t *end = lines->size ? memchr(lines->data, '\n', lines->size) : NULL;
    if (!end)
        return false;
    *line = (struct bytes){lines->data, (size_t)(end - lines->data)};
    *lines = (struct bytes){end + 1, lines->size - line->size - 1};
    return true;
}

static char fold(char letter)
{
    return (char)(letter >= 'A' && letter <= 'Z' ? letter + ('a' - 'A') : letter);
}

/* Insertions, deletions, changes and swaps of neighbours, ignoring case. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
    int64_t rows[3][COMPARED_BYTES_MAX + 1] = {{0}};
    for (size_t j = 0; j <= b_size; j++)
        rows[0][j] = (int64_t)j;
    for (size_t i = 1; i <= a_size; i++) {
        int64_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = (int64_t)i;
        for (size_t j = 1; j <= b_size; j++) {
            row[j] = min_i64(min_i64(row[j - 1], above[j]) + 1,
                             above[j - 1] + (fold(a[i - 1]) != fold(b[j - 1])));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = min_i64(row[j], two_above[j - 2] + 1);
        }
    }
    return (size_t)rows[a_size % 3][b_size];
}

void nearest_offer_as(struct nearest *nearest, const char *spelling, const char *candidate)
{
    size_t word_size = strnlen(nearest->word, COMPARED_BYTES_MAX);
    size_t size = strnlen(spelling, COMPARED_BYTES_MAX);
    size_t allowed = word_size < 18 ? 1 + word_size / 3 : 6;
    if (size > word_size + allowed || word_size > size + allowed)
        return;
    size_t distance = edit_distance(nearest->word, word_size, spelling, size);
    if (distance <= allowed && distance < word_size &&
        (!nearest->best || distance < nearest->distance)) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
    nearest_offer_as(nearest, candidate, candidate);
}
