#include "core/charge_index.h"

#include <string.h>

#include "base/varint.h"

/* A RECORD_FIRST_CHARGES has a row for each of this many consecutive jobs that was charged, in no
 * order. A row is a byte for the job, a byte for the size of the rest, and varints. */
enum { BLOCK_JOBS = 32, ROW_NUMBERS = 7, ROW_BYTES_MAX = 2 + ROW_NUMBERS * VARINT_BYTES_MAX };

static const struct field charge_fields[] = {
    FIELD(1, charge, pool),     FIELD(2, charge, budget),   FIELD(3, charge, user),
    FIELD(4, charge, rate),     FIELD(5, charge, from_ms),  FIELD(6, charge, to_ms),
    FIELD(7, charge, refunded), FIELD(8, charge, previous),
};
SCHEMA(charge);

static struct record_key block_key(int64_t job)
{
    return record_key(RECORD_FIRST_CHARGES, job / BLOCK_JOBS);
}

static struct bytes load_block(struct state *state, int64_t job)
{
    struct record_key key = block_key(job);
    struct blob block;
    return state->archive->get(state->archive, &key, &blob_schema, &block, &state->scratch)
               ? block.data
               : (struct bytes){0};
}

/* Takes a row off the front, or returns an empty one. */
static struct bytes next_row(struct bytes *block)
{
    if (!block->size)
        return *block;
    ALLOT_ASSERT(block->size >= 2 && block->data[1] <= block->size - 2);
    struct bytes row = {block->data, 2 + (size_t)block->data[1]};
    *block = (struct bytes){block->data + row.size, block->size - row.size};
    return row;
}

static void store_first(struct state *state, int64_t job, const struct charge *charge)
{
    const int64_t numbers[ROW_NUMBERS] = {charge->pool,    charge->budget,
                                          charge->user,    charge->rate,
                                          charge->from_ms, charge->to_ms - charge->from_ms,
                                          charge->refunded};
    struct bytes old = load_block(state, job);
    uint8_t *block = arena_alloc(&state->scratch, old.size + ROW_BYTES_MAX), *end = block + 2;
    for (size_t i = 0; i < ROW_NUMBERS; i++)
        end = varint_write(end, numbers[i]);
    block[0] = (uint8_t)(job % BLOCK_JOBS);
    block[1] = (uint8_t)(end - block - 2);
    for (struct bytes row; (row = next_row(&old)).size;)
        if (row.data[0] != block[0])
            end = mempcpy(end, row.data, row.size);
    struct record_key key = block_key(job);
    state->archive->put(state->archive, &key, &blob_schema,
                        &(struct blob){{block, (size_t)(end - block)}});
}

static bool load_first(struct state *state, int64_t job, struct charge *charge)
{
    struct bytes block = load_block(state, job), row;
    do
        row = next_row(&block);
    while (row.size && row.data[0] != job % BLOCK_JOBS);
    if (!row.size)
        return false;
    int64_t numbers[ROW_NUMBERS];
    row = (struct bytes){row.data + 2, row.size - 2};
    for (size_t i = 0; i < ROW_NUMBERS; i++)
        numbers[i] = varint_read(&row);
    *charge = (struct charge){numbers[0],
                              numbers[1],
                              numbers[2],
                              numbers[3],
                              numbers[4],
                              .to_ms = numbers[4] + numbers[5],
                              .refunded = numbers[6]};
    return true;
}

void charge_store(struct state *state, int64_t job, int64_t attempt, const struct charge *charge)
{
    struct record_key key = record_key2(RECORD_CHARGE, job, attempt);
    if (attempt == 1)
        store_first(state, job, charge);
    else
        state->archive->put(state->archive, &key, &charge_schema, charge);
}

bool charge_load(struct state *state, int64_t job, int64_t attempt, struct charge *charge)
{
    struct record_key key = record_key2(RECORD_CHARGE, job, attempt);
    return attempt == 1
               ? load_first(state, job, charge)
               : state->archive->get(state->archive, &key, &charge_schema, charge, &state->scratch);
}
