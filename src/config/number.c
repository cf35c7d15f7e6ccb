#include "config/number.h"

#include <string.h>

#include "base/units.h"

enum { NUMBER_BYTES_MAX = 64, PLAIN_DIGITS_MAX = 18, EXPONENT_MAX = 40 };

static const char digits[] = "0123456789";

size_t space_size(const char *text)
{
    static const char *const wide[] = {"\u00a0", "\u2009", "\u200b", "\u202f", "\u3000", "\ufeff"};
    if ((uint8_t)*text < 0x80)
        return *text == ' ' || *text == '\t' || *text == '\n';
    for (size_t i = 0; i < COUNT_OF(wide); i++)
        if (strncmp(text, wide[i], strlen(wide[i])) == 0)
            return strlen(wide[i]);
    return 0;
}

/* Copies the text, with each kind of space or apostrophe as a plain space. */
static bool simplify(const char *text, char *simple)
{
    static const char curly[] = "\u2019";
    size_t size = 0;
    while (*text && size < NUMBER_BYTES_MAX) {
        size_t skipped = *text == '\''                              ? 1
                         : strncmp(text, curly, strlen(curly)) == 0 ? strlen(curly)
                                                                    : space_size(text);
        simple[size++] = (char)(skipped ? ' ' : *text);
        text += skipped ? skipped : 1;
    }
    simple[size] = 0;
    return !*text;
}

static bool cut_suffix(char *text, char suffix)
{
    size_t size = strlen(text);
    if (!size || text[size - 1] != suffix)
        return false;
    text[size - 1] = 0;
    return true;
}

static bool cut_exponent(char *text, int64_t *exponent)
{
    char *mark = strpbrk(text, "eE");
    *exponent = 0;
    if (!mark)
        return true;
    *mark++ = 0;
    return parse_integer(mark + (*mark == '+'), -EXPONENT_MAX, EXPONENT_MAX, exponent,
                         &(struct error){0});
}

/* Whether it is digits alone, or in threes with one kind of mark between them. */
static bool is_whole(const char *text, const char *end)
{
    size_t first = strspn(text, digits);
    if (text + first == end)
        return true;
    if (first < 1 || first > 3 || *text == '0' || !strchr(" ,.", text[first]))
        return false;
    for (const char *mark = text + first; mark != end; mark += 4)
        if (*mark != text[first] || strspn(mark + 1, digits) != 3)
            return false;
    return true;
}

/* The last point or comma, unless it is one of several alike; otherwise the end. */
static const char *find_decimal_mark(const char *text)
{
    const char *end = text + strlen(text), *mark = end;
    for (const char *at = text; at < end; at++)
        mark = *at == '.' || *at == ',' ? at : mark;
    return strchr(text, *mark) == mark ? mark : end;
}

/* The digits of `text`, with the decimal point after the first `point` of them. */
static bool scale_digits(const char *text, int64_t point, int64_t *value, bool *exact)
{
    int64_t place = 0;
    bool round_up = false;
    *value = 0;
    *exact = true;
    for (; *text || place < point; text += *text != 0) {
        if (*text && !strchr(digits, *text))
            continue;
        int digit = *text ? *text - '0' : 0;
        if (place < point && (__builtin_mul_overflow(*value, 10, value) ||
                              __builtin_add_overflow(*value, digit, value)))
            return false;
        round_up |= place == point && digit >= 5;
        *exact &= place < point || !digit;
        place++;
    }
    return !__builtin_add_overflow(*value, round_up, value);
}

/* Nearly every cell of a long table is just a few digits. */
static bool read_plain(const char *text, int64_t scale, int64_t *value)
{
    int64_t whole = 0;
    size_t size = 0;
    for (; size < PLAIN_DIGITS_MAX && text[size] >= '0' && text[size] <= '9'; size++)
        whole = 10 * whole + (text[size] - '0');
    return size && !text[size] && !__builtin_mul_overflow(whole, scale, value);
}

bool number_parse(const char *text, int64_t scale, bool point_may_group, int64_t *value,
                  bool *is_percent, struct error *error)
{
    char simple[NUMBER_BYTES_MAX + 1] = "";
    int64_t exponent;
    if (is_percent)
        *is_percent = false;
    if (read_plain(text, scale, value))
        return true;
    if (!*text)
        return FAIL(error, ERROR_MALFORMED, "it is empty, and must be a number");
    if ((*text == '-' && text[1]) || strncmp(text, "\u2212", strlen("\u2212")) == 0)
        return FAIL(error, ERROR_MALFORMED, "\"%s\" is negative", text);
    bool ok = simplify(text + (*text == '+'), simple);
    if (is_percent && cut_suffix(simple, '%')) {
        *is_percent = true;
        cut_suffix(simple, ' ');
    }
    ok = ok && cut_exponent(simple, &exponent) && strpbrk(simple, digits);
    const char *mark = find_decimal_mark(simple), *end = simple + strlen(simple);
    if (!ok || !is_whole(simple, mark) || (*mark && mark + 1 + strspn(mark + 1, digits) != end))
        return FAIL(error, ERROR_MALFORMED, "\"%s\" is not a number", text);
    if (*mark && !exponent && (*mark == ',' || point_may_group) && is_whole(simple, end))
        return FAIL(error, ERROR_MALFORMED,
                    "\"%s\" is ambiguous: write %.*s%s for thousands, or %s0 for a fraction", text,
                    (int)(mark - simple), simple, mark + 1, simple);

    int64_t point = exponent;
    for (const char *at = simple; at < mark; at++)
        point += strchr(digits, *at) != NULL;
    for (int64_t unit = scale; unit > 1; unit /= 10)
        point++;
    bool exact;
    if (!scale_digits(simple, point, value, &exact))
        return FAIL(error, ERROR_MALFORMED, "\"%s\" is too large", text);
    /* A third has no exact form, so a fine scale rounds, though never to 0. */
    if (!exact && (scale == 1 || !*value))
        return scale == 1 ? FAIL(error, ERROR_MALFORMED, "\"%s\" is not a whole number", text)
                          : FAIL(error, ERROR_MALFORMED, "\"%s\" is below the smallest step, %s",
                                 text, show_decimal(1, scale).text);
    return true;
}
