/* The query that hashes the records, a page at a time so that it never holds up the loop. */
#include "server/queries.h"

#include <string.h>

enum { DIGEST_PAGE_BYTES = 4 << 20 };

struct hashing {
    struct digest_page *page;
    struct arena *arena;
    struct buffer bytes;
};

static bool add_record(void *context, struct bytes key, struct bytes value)
{
    struct hashing *hashing = context;
    if (hashing->bytes.size >= DIGEST_PAGE_BYTES) {
        char *next = arena_alloc(hashing->arena, 2 * key.size + 1);
        hex_encode(key.data, key.size, next);
        hashing->page->next = next;
        return false;
    }
    buffer_printf(&hashing->bytes, "%zu %zu\n", key.size, value.size);
    buffer_add(&hashing->bytes, key.data, key.size);
    buffer_add(&hashing->bytes, value.data, value.size);
    hashing->page->records++;
    return true;
}

bool answer_digest(struct asking *asking, const void *query, void *view)
{
    const char *from = ((const struct digest_query *)query)->from;
    uint8_t key[RECORD_KEY_BYTES_MAX];
    size_t size = strlen(from) / 2;
    if (size > sizeof key || !hex_decode(from, key, size))
        return REFUSE(asking->error, "a page starts at a key of up to %d bytes, in hexadecimal",
                      RECORD_KEY_BYTES_MAX);
    struct hashing hashing = {.page = view, .arena = asking->arena};
    *hashing.page = (struct digest_page){.index = asking->machine->index, .from = from};
    records_scan(asking->machine->records, (struct bytes){key, size}, 0, add_record, &hashing);
    hashing.page->sha256 = digest_of(buffer_bytes(&hashing.bytes));
    buffer_close(&hashing.bytes);
    return true;
}
