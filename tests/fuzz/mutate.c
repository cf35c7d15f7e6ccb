#include "tests/fuzz/mutate.h"

#include <string.h>

#include "core/vocabulary.h"
#include "wire/codec.h"

enum { GROWTH_BYTES_MAX = 64 };

static size_t pick(struct mutator *mutator, size_t count)
{
    return dice_roll(&mutator->dice) % count;
}

static int64_t mutate_number(struct mutator *mutator, int64_t number)
{
    static const int64_t limits[] = {
        0,          NODE_GPUS_MAX,       PRIORITY_MAX,        -PRIORITY_MAX,       GRACE_MAX_MS,
        WEIGHT_MAX, MIN_RUNTIME_MAX_MS,  NODE_MILLI_CPUS_MAX, NODE_MEMORY_MIB_MAX, WINDOW_MAX_MS,
        INT32_MAX,  CLUSTER_TIME_MAX_MS, DURATION_MAX_MS,     INT64_MAX,           INT64_MIN,
    };
    static const int64_t units[] = {1, 1, 1, THOUSAND, THOUSAND, MINUTE_MS, HOUR_MS};
    uint64_t nudge = pick(mutator, 3) - 1;
    switch (pick(mutator, 6)) {
    case 0:
        return (int64_t)((uint64_t)limits[pick(mutator, COUNT_OF(limits))] + nudge);
    case 1:
        return (int64_t)((uint64_t)number + nudge);
    case 2:
        LLVMFuzzerMutate((uint8_t *)&number, sizeof number, sizeof number);
        return number;
    default:
        return (int64_t)pick(mutator, 17) * units[pick(mutator, COUNT_OF(units))];
    }
}

/* The result has a NUL after it. */
static struct bytes mutate_bytes(struct mutator *mutator, struct bytes bytes)
{
    uint8_t *room = arena_alloc(&mutator->arena, bytes.size + GROWTH_BYTES_MAX + 1);
    if (bytes.size)
        memcpy(room, bytes.data, bytes.size);
    size_t size = LLVMFuzzerMutate(room, bytes.size, bytes.size + GROWTH_BYTES_MAX);
    room[size] = 0;
    return (struct bytes){room, size};
}

static void mutate_item(struct mutator *mutator, const struct field *field, void *item)
{
    const char **text = item;
    switch (field->type) {
    case FIELD_INT:
        *(int64_t *)item = mutate_number(mutator, *(int64_t *)item);
        break;
    case FIELD_BOOL:
        *(bool *)item = !*(bool *)item;
        break;
    case FIELD_REAL:
    case FIELD_DIGEST:
        LLVMFuzzerMutate(item, field_item_size(field), field_item_size(field));
        break;
    case FIELD_TEXT:
        *text = mutator->n_words && dice_chance(&mutator->dice, 60)
                    ? mutator->words[pick(mutator, mutator->n_words)]
                    : (const char *)mutate_bytes(mutator, bytes_of_text(*text)).data;
        break;
    case FIELD_BYTES:
        *(struct bytes *)item = mutate_bytes(mutator, *(struct bytes *)item);
        break;
    case FIELD_STRUCT:
        mutate_object(mutator, field->schema, item);
        break;
    }
}

void mutate_object(struct mutator *mutator, const struct schema *schema, void *object)
{
    if (!schema->n_fields)
        return;
    const struct field *field = &schema->fields[pick(mutator, schema->n_fields)];
    size_t count, size = field_item_size(field);
    char *items = (char *)field_items(field, object, &count);
    size_t at = count ? pick(mutator, count) : 0;
    if (field->is_list && (!count || dice_chance(&mutator->dice, 25))) {
        char *longer = arena_alloc(&mutator->arena, (count + 1) * size);
        if (count) {
            memcpy(longer, items, count * size);
            memcpy(longer + count * size, items + at * size, size);
        }
        field_set_list(field, object, longer, count + 1);
        mutate_item(mutator, field, longer + count * size);
    } else if (field->is_list && dice_chance(&mutator->dice, 20)) {
        memmove(items + at * size, items + (at + 1) * size, (count - at - 1) * size);
        field_set_list(field, object, items, count - 1);
    } else {
        mutate_item(mutator, field, items + at * size);
    }
}

struct bytes mutate_encoded(struct mutator *mutator, const struct schema *schema,
                            struct bytes encoded)
{
    struct error error;
    struct buffer out = {0};
    void *object = arena_alloc(&mutator->arena, schema->size);
    if (codec_decode(encoded, schema, CODEC_STRICT, object, &mutator->arena, &error))
        mutate_object(mutator, schema, object);
    else
        object = mutate_example(schema, &mutator->arena);
    codec_encode(&out, schema, object);
    struct bytes result = {arena_copy(&mutator->arena, out.data, out.size), out.size};
    buffer_close(&out);
    return result;
}

void *mutate_example(const struct schema *schema, struct arena *arena)
{
    static const int64_t number = 1;
    static const bool truth = true;
    static const double real = 0.5;
    static const char *const text = "a";
    static const struct bytes bytes = {(const uint8_t *)"b", 1};
    static const struct digest digest = {{1}};
    static const void *const values[] = {
        [FIELD_INT] = &number, [FIELD_BOOL] = &truth,  [FIELD_REAL] = &real,
        [FIELD_TEXT] = &text,  [FIELD_BYTES] = &bytes, [FIELD_DIGEST] = &digest,
    };
    char *object = arena_alloc(arena, schema->size);
    for (size_t i = 0; i < schema->n_fields; i++) {
        const struct field *field = &schema->fields[i];
        size_t size = field_item_size(field);
        const void *value = field->type == FIELD_STRUCT ? mutate_example(field->schema, arena)
                                                        : values[field->type];
        if (field->is_list)
            field_set_list(field, object, arena_copy(arena, value, size), 1);
        else
            memcpy(object + field->offset, value, size);
    }
    return object;
}
