#include "tests/fuzz/roundtrip.h"

#include <jansson.h>

#include "base/json.h"
#include "tests/fuzz/fuzz.h"
#include "wire/codec.h"

static void *decode(struct bytes data, const struct schema *schema, enum codec_mode mode,
                    struct arena *arena)
{
    struct error error = {0};
    void *object = arena_alloc(arena, schema->size);
    bool ok = codec_decode(data, schema, mode, object, arena, &error);
    return fuzz_outcome(ok, &error) ? object : NULL;
}

void roundtrip_require_equal(const struct schema *schema, const void *a, const void *b)
{
    struct buffer first = {0}, second = {0};
    ALLOT_ASSERT(a && b);
    codec_encode(&first, schema, a);
    codec_encode(&second, schema, b);
    ALLOT_ASSERT(bytes_compare(buffer_bytes(&first), buffer_bytes(&second)) == 0);
    buffer_close(&first);
    buffer_close(&second);
}

void *roundtrip_check(struct bytes data, const struct schema *schema, struct arena *arena)
{
    void *strict = decode(data, schema, CODEC_STRICT, arena);
    void *lenient = decode(data, schema, CODEC_LENIENT, arena);
    if (strict)
        roundtrip_require_equal(schema, strict, lenient);
    if (!lenient)
        return NULL;
    struct buffer encoded = {0};
    codec_encode(&encoded, schema, lenient);
    roundtrip_require_equal(schema, lenient,
                            decode(buffer_bytes(&encoded), schema, CODEC_STRICT, arena));
    buffer_close(&encoded);
    return lenient;
}

void roundtrip_check_json(const struct schema *schema, const void *object)
{
    struct buffer text = {0};
    json_write_object(&text, schema, object);
    json_t *parsed = json_loadb((const char *)text.data, text.size, JSON_REJECT_DUPLICATES, NULL);
    ALLOT_ASSERT(json_is_object(parsed));
    json_decref(parsed);
    buffer_close(&text);
}
