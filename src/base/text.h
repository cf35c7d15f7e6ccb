/* UTF-8, text that is safe to show, and "did you mean". */
#ifndef ALLOT_BASE_TEXT_H
#define ALLOT_BASE_TEXT_H

#include "base/buffer.h"

/* The length of the valid UTF-8 sequence that starts a non-empty string, or 0 if there is none. */
size_t utf8_decode(const char *text, uint32_t *code_point);

/* Whether it is valid UTF-8 with no control character and no override of the writing direction. */
bool text_is_printable(const char *text);

/* Adds the text with everything unprintable spelled as an escape, such as \n or \x1b. */
void text_escape(struct buffer *out, const char *text);

/* What follows the prefix, or NULL if the text does not start with it. */
const char *text_after(const char *text, const char *prefix);

/* Takes the next whole line, less its newline, off the front. */
bool lines_next(struct bytes *lines, struct bytes *line);

/* Finds the candidate closest to a mistyped word. Set `word`, zero the rest, offer each candidate,
 * and read `best`, which stays NULL unless one was close enough to suggest. */
struct nearest {
    const char *word;
    const char *best; /* Borrowed from the offer. */
    size_t distance;
};

void nearest_offer(struct nearest *nearest, const char *candidate);

/* As nearest_offer, but measures the distance to `spelling` and suggests `candidate`. */
void nearest_offer_as(struct nearest *nearest, const char *spelling, const char *candidate);

#endif
