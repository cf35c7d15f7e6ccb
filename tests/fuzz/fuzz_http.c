/* What an HTTP request may hold: each route's body and query, and a token. */
#include <stdlib.h>
#include <string.h>

#include "http/form.h"
#include "http/routes.h"
#include "tests/fuzz/fuzz.h"
#include "wire/codec.h"

static size_t count_routes(void)
{
    size_t count = 0;
    while (routes[count].method)
        count++;
    return count;
}

static const char *example_of(const struct input *input, struct arena *arena)
{
    enum field_type type = input->field->type;
    const char *item = input->kind == INPUT_ENVIRONMENT ? "{\"A\":\"b\"}"
                       : input->labels        ? arena_printf(arena, "\"%s\"", input->labels[0])
                       : type == FIELD_STRUCT ? "{}"
                       : type == FIELD_BOOL   ? "true"
                       : type == FIELD_INT    ? (input->scale > 1 ? "1.5" : "2")
                                              : "\"a\\u00e9\"";
    return input->field->is_list || input->kind == INPUT_SET ? arena_printf(arena, "[%s]", item)
                                                             : item;
}

void fuzz_make_seeds(struct arena *arena)
{
    for (size_t i = 0; routes[i].method; i++) {
        const struct form *form =
            form_of(routes[i].schema ? routes[i].schema : &empty_schema, arena);
        const char *members = "";
        for (size_t j = 0; j < form->count; j++)
            members = arena_printf(arena, "%s%s\"%s\":%s", members, j ? "," : "",
                                   form->inputs[j].name, example_of(&form->inputs[j], arena));
        fuzz_seed_choice(i, bytes_of_text(arena_printf(arena, "{%s}", members)));
        if (form->count)
            fuzz_seed_choice(i, bytes_of_text(arena_printf(arena, "%s=1,2", form->inputs[0].name)));
    }
    fuzz_seed_choice(0, bytes_of_text(token_format("a_b", 7, &(struct digest){{1}}).text));
}

/* Whatever is accepted must be a request that the replica can read. */
static void check_sendable(const struct schema *schema, const void *object, struct arena *arena)
{
    struct buffer encoded = {0};
    codec_encode(&encoded, schema, object);
    ALLOT_ASSERT(codec_decode(buffer_bytes(&encoded), schema, CODEC_STRICT,
                              arena_alloc(arena, schema->size), arena, &(struct error){0}));
    buffer_close(&encoded);
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    const struct route *route = &routes[fuzz_choose(&input, count_routes())];
    const struct schema *schema = route->schema ? route->schema : &empty_schema;
    struct filling filling;
    struct token_claim claim;
    struct error error = {0};
    filling_begin(&filling, schema, arena);
    if (fuzz_outcome(filling_take_json(&filling, input, &error), &error))
        check_sendable(schema, filling.object, arena);

    char *text = strndup((const char *)input.data, input.size), *value = text;
    ALLOT_ASSERT(text);
    ALLOT_ASSERT(!token_parse(text, &claim) || (claim.id > 0 && strstr(text, claim.user)));
    const char *name = strsep(&value, "=");
    filling_begin(&filling, schema, arena);
    if (fuzz_outcome(filling_take_text(&filling, name, value, &error), &error))
        check_sendable(schema, filling.object, arena);
    free(text);
}
