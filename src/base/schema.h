/* A table that describes a struct. One table drives its msgpack encoding (by field number), its
 * JSON (by member name) and, for configuration, its YAML. Numbers are never reused, and a field
 * that is added must keep the old meaning at zero, because zero is what an absent field reads as.
 *
 * Members may be int64_t, bool, double, text (no NUL inside; NULL counts as ""), struct bytes,
 * struct digest or another described struct. A list is a pointer `x` beside a `size_t n_x`. */
#ifndef ALLOT_BASE_SCHEMA_H
#define ALLOT_BASE_SCHEMA_H

#include "base/common.h"
#include "base/digest.h"

enum field_type {
    FIELD_INT,
    FIELD_BOOL,
    FIELD_REAL,
    FIELD_TEXT,
    FIELD_BYTES,
    FIELD_DIGEST,
    FIELD_STRUCT,
};

/* How a field is shown to people and scripts, or kept. None of these changes its encoding. */
enum field_flag {
    NULL_IF_ZERO = 1 << 0,     /* JSON has null for 0 or "". */
    NULL_IF_NEGATIVE = 1 << 1, /* JSON has null for a number below 0. */
    OMIT_IF_ZERO = 1 << 2,     /* JSON and YAML leave out 0, false, "" or an empty list. */
    HIDDEN = 1 << 3,           /* JSON never has it. */
    DURATION = 1 << 4,         /* Milliseconds; YAML spells it "90s", and drops "_ms" in the key. */
    THOUSANDTHS = 1 << 5,      /* JSON has the value over 1,000, and drops "milli_" in the key. */
    MILLIONTHS = 1 << 6,       /* JSON has the value over 1,000,000. */
    REQUIRED = 1 << 7,         /* YAML must give it. */
    MOSTLY_EMPTY = 1 << 8,     /* schema_adopt makes it no_text if it is. */
};

struct field {
    unsigned number;
    const char *name;
    enum field_type type;
    size_t offset;
    bool is_list;
    size_t count_offset;
    unsigned flags;
    const struct schema *schema; /* Of a FIELD_STRUCT. */
    const char *const *labels;   /* Of an enumerated FIELD_INT: by value, ended by NULL. */
    int64_t level; /* The feature level that added it, if not the first: core/level.h. */
};

struct schema {
    const char *name;
    size_t size;
    const struct field *fields; /* In rising order of number. */
    size_t n_fields;            /* Under 64. */
    uint64_t *owners;           /* Where schema_owners remembers its answer, if anywhere. */
};

/* clang-format off */
#define FIELD_TYPE_OF(value) _Generic((value),                                                     \
    int64_t: FIELD_INT, bool: FIELD_BOOL, double: FIELD_REAL,                                      \
    char *: FIELD_TEXT, const char *: FIELD_TEXT,                                                  \
    struct bytes: FIELD_BYTES, struct digest: FIELD_DIGEST, default: FIELD_STRUCT)

/* After the member may come `.flags =`, `.schema =`, `.labels =` or `.level =`. */
#define FIELD(n, owner, member, ...)                                                               \
    {.number = (n), .name = #member, .type = FIELD_TYPE_OF(((struct owner *)0)->member),           \
     .offset = offsetof(struct owner, member), __VA_ARGS__}
#define LIST(n, owner, member, ...)                                                                \
    {.number = (n), .name = #member, .type = FIELD_TYPE_OF(((struct owner *)0)->member[0]),        \
     .offset = offsetof(struct owner, member), .is_list = true,                                    \
     .count_offset = offsetof(struct owner, n_##member), __VA_ARGS__}

/* Defines `const struct schema OWNER_schema` from the array `OWNER_fields`. */
#define SCHEMA(owner)                                                                              \
    const struct schema owner##_schema =                                                           \
        {#owner, sizeof(struct owner), owner##_fields, COUNT_OF(owner##_fields),                   \
         &(uint64_t){0}}
/* clang-format on */

/* For a request or reply with no fields. */
extern const struct schema empty_schema;

/* The size of the member, or of one item of a list. */
size_t field_item_size(const struct field *field);

/* The field's items in `object`: the list, or the member itself with a count of 1. */
const void *field_items(const struct field *field, const void *object, size_t *count);
void field_set_list(const struct field *field, void *object, void *items, size_t count);

/* Whether the field holds what an absent one reads as. */
bool field_is_zero(const struct field *field, const void *object);

/* A bit for each field that holds text or a list, in itself or in a struct. Most hold neither. */
uint64_t schema_owners(const struct schema *schema);

/* Removes the first from such a set. */
static inline const struct field *schema_take_field(const struct schema *schema, uint64_t *set)
{
    const struct field *field = &schema->fields[__builtin_ctzll(*set)];
    *set &= *set - 1;
    return field;
}

/* Replaces the object's text and lists, which it borrowed, with copies on the heap. Not for bytes.
 */
void schema_adopt(const struct schema *schema, void *object);

/* Frees text and lists that are on the heap. */
void schema_release(const struct schema *schema, void *object);

/* The label of an enumerated value, or "unknown". */
const char *label_of(const char *const *labels, int64_t value);

/* The value with this label, or -1. */
int64_t label_find(const char *const *labels, const char *label);

#endif
