/* What a request may say, worked out from the table of the struct that it fills in, so a field that
 * is added there can be sent at once. Names and units are those of JSON replies: `milli_gpus` is
 * `gpus`, and a `has_x` or `keeps_x` follows from whether x is given. form.c lists the exceptions.
 */
#ifndef ALLOT_HTTP_FORM_H
#define ALLOT_HTTP_FORM_H

#include "base/arena.h"
#include "base/error.h"
#include "base/schema.h"

enum { FORM_INPUTS_MAX = 96, JSON_DEPTH_MAX = 16 };

enum input_kind {
    INPUT_PLAIN,       /* As the field's type says. With labels, an integer or a bool is a word. */
    INPUT_SET,         /* Labels, each of which sets a bit. */
    INPUT_OR_NONE,     /* A number, or -1 whatever its scale. */
    INPUT_ENVIRONMENT, /* An object of strings, for bytes. */
};

struct input {
    const char *name;
    const struct field *field;
    size_t base; /* The offset of the struct that has the field. */
    enum input_kind kind;
    const char *const *labels;
    int64_t scale;
    bool required;
    const struct field *flag; /* A bool in the same struct that says if it was given, or NULL. */
    bool flag_if_given;
};

struct form {
    struct input inputs[FORM_INPUTS_MAX];
    size_t count;
};

const struct form *form_of(const struct schema *schema, struct arena *arena);

/* NULL if there is none. */
const struct input *form_find(const struct form *form, const char *name);

/* The enum update_field that changes this input of a submission, or 0 if none does. */
int64_t form_update_field(const char *name);

/* The rest are in form_read.c. They fail with ERROR_MALFORMED, naming the input. */

/* One struct being filled in. */
struct filling {
    const struct form *form;
    void *object;
    bool given[FORM_INPUTS_MAX];
    struct arena *arena;
};

/* The object starts as the wire would give an empty one. */
void filling_begin(struct filling *filling, const struct schema *schema, struct arena *arena);

/* From a path or a query, where a list has commas. `text` is NULL for a name with no value. */
bool filling_take_text(struct filling *filling, const char *name, const char *text,
                       struct error *error);

/* A body. Null counts as absent. */
bool filling_take_json(struct filling *filling, struct bytes json, struct error *error);

/* Fails if something required is missing. */
bool filling_finish(const struct filling *filling, struct error *error);

#endif
