/* Results go to standard output, and everything else to standard error. */
#ifndef ALLOT_CLI_PRINT_H
#define ALLOT_CLI_PRINT_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/schema.h"
#include "base/units.h"

/* One line on standard error, after "allot: ". Both of these escape what is unprintable. */
void print_note(const char *format, ...) PRINTF_LIKE(1);
void print_line(const char *format, ...) PRINTF_LIKE(1);

void print_bytes(struct bytes bytes);
void print_json(const struct schema *schema, const void *object);
void print_json_array(const struct schema *schema, const void *items, size_t count);

/* Before printing a secret: a file that standard output goes to becomes its owner's alone. */
void print_make_private(void);

/* As YAML, and privately, since it holds a key. */
void print_config(const struct schema *schema, const void *config);

/* Fails if anything printed so far could not be written. */
bool print_flush(struct error *error);

/* Adds a word, quoted if a shell would need that. */
void add_shell_word(struct buffer *out, const char *word);

/* In local time, with its distance from now: "2027-01-31 14:02:11 (in 3h5m)". */
struct shown show_moment(int64_t at_ms, int64_t now_ms);

#endif
