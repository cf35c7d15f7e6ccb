/* What a replica or an executor reads back from its disk: each kind of record, the list of members,
 * a data directory's label, and a spool's label, attempt records and output. */
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "core/model.h"
#include "core/recipe.h"
#include "core/request.h"
#include "executor/inventory.h"
#include "executor/journal.h"
#include "executor/output.h"
#include "executor/record.h"
#include "executor/shim.h"
#include "raft/membership.h"
#include "storage/store.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/mutate.h"
#include "tests/fuzz/roundtrip.h"
#include "wire/backup.h"

enum { MEMBERSHIP, OWNER, SPOOL, ATTEMPT, OUTPUT, BACKUP, JOURNAL, FIRST_RECORD };
enum { LIVE_KINDS = 7 };

static const struct schema *const schemas[] = {
    &cluster_schema,        &pool_schema,      &budget_schema,    &identity_schema,
    &node_schema,           &account_schema,   &job_schema,       &attempt_schema,
    &recipe_schema,         &blob_schema,      &counter_schema,   &ticket_schema,
    &remembered_schema,     &shim_task_schema, &inventory_schema, &survey_schema,
    &request_bundle_schema,
};

static const struct attempt_id attempt = {1, 1};

static bool open_store(struct error *error)
{
    struct store *store = store_open(
        &(struct store_options){.directory = fuzz_directory(), .cluster = "lab", .member = 1},
        error);
    if (store)
        store_close(store);
    return store;
}

static bool open_spool(struct error *error)
{
    struct spool spool;
    bool ok = spool_open(&spool, fuzz_directory(), error);
    spool_close(&spool);
    return ok;
}

static void seed_file(size_t choice, const char *path, size_t size_max)
{
    struct buffer contents = {0};
    struct error error;
    ALLOT_ASSERT(file_read(path, 2 * RECORD_BYTES, &contents, &error));
    contents.size = contents.size < size_max ? contents.size : size_max;
    fuzz_seed_choice(choice, buffer_bytes(&contents));
    buffer_close(&contents);
}

static void seed_backup(struct arena *arena)
{
    const char *path = arena_printf(arena, "%s/backup", fuzz_directory());
    struct backup_writer writer;
    struct backup_summary summary;
    struct buffer block = {0};
    struct error error;
    backup_block_add(&block, bytes_of_text("key"), bytes_of_text("value"));
    ALLOT_ASSERT(backup_writer_open(&writer, path, &error) &&
                 backup_writer_begin(&writer, &(struct backup_header){.cluster = "lab"}, &error) &&
                 backup_writer_add(&writer, buffer_bytes(&block), &error) &&
                 backup_writer_finish(&writer, &summary, arena, &error));
    backup_writer_close(&writer);
    buffer_close(&block);
    seed_file(BACKUP, path, RECORD_BYTES);
}

void fuzz_make_seeds(struct arena *arena)
{
    static const char output[] = "\0\0\0\0\0\0\0\0\xf1\0\0\2hi\xf2\0\0\1!|"
                                 "\0\0\0\0\0\0\0\1\xf1\0\0\1a|\0\0\0\0\0\0\0\5\0\0\0\0";
    const char *root = fuzz_directory();
    struct error error;
    struct buffer membership = {0};
    struct replica_member members[] = {{1, "a", "a:1", "", 5, false},
                                       {2, "b", "b:1", "x", 6, true}};
    ALLOT_ASSERT(open_store(&error) && open_spool(&error));
    ALLOT_ASSERT(record_create(root, attempt, mutate_example(&record_schema, arena), &error));
    membership_encode(&(struct membership){members, COUNT_OF(members), .own_disk = 5}, &membership);

    fuzz_seed_choice(MEMBERSHIP, buffer_bytes(&membership));
    seed_file(OWNER, arena_printf(arena, "%s/owner", root), RECORD_BYTES);
    seed_backup(arena);
    journal_note_launch(&(struct spool){.root = (char *)root},
                        &(struct assignment){1, 1, .nodes = 1});
    seed_file(JOURNAL, spool_live_path(root, attempt, LIVE_RECORD).text, 2 * RECORD_BYTES);
    fuzz_seed_choice(SPOOL, bytes_of_text("1 2\n"));
    seed_file(ATTEMPT, spool_live_path(root, attempt, LIVE_RECORD).text, 64);
    fuzz_seed_choice(OUTPUT, (struct bytes){(const uint8_t *)output, sizeof output - 1});
    for (size_t i = 0; i < COUNT_OF(schemas); i++)
        fuzz_seed_object(FIRST_RECORD + i, schemas[i], mutate_example(schemas[i], arena));
    buffer_close(&membership);
}

static void check_record(size_t kind, struct bytes input, struct arena *arena)
{
    void *record = roundtrip_check(input, schemas[kind], arena);
    if (!record || kind >= LIVE_KINDS)
        return;
    /* The state keeps a live record on the heap. */
    void *kept = must_copy(record, schemas[kind]->size);
    schema_adopt(schemas[kind], kept);
    roundtrip_require_equal(schemas[kind], record, kept);
    schema_release(schemas[kind], kept);
    free(kept);
}

static void check_membership(struct bytes input)
{
    struct membership membership;
    struct arena arena = {0};
    struct buffer again = {0};
    struct error error = {0};
    if (fuzz_outcome(membership_decode(input, &membership, &arena, &error), &error)) {
        membership_encode(&membership, &again);
        ALLOT_ASSERT(membership_is_valid(buffer_bytes(&again)) == (membership.n_members > 0));
    }
    buffer_close(&again);
    arena_close(&arena);
}

static const char *in_spool(const struct spool_path *path)
{
    return path->text + strlen(fuzz_directory()) + 1;
}

static void check_attempt(struct bytes input, struct arena *arena)
{
    uint8_t page[RECORD_BYTES] = {0};
    struct record record;
    struct error error = {0};
    struct spool_path path = spool_live_path(fuzz_directory(), attempt, LIVE_RECORD);
    memcpy(page, input.data, input.size < sizeof page ? input.size : sizeof page);
    fuzz_file(in_spool(&path), (struct bytes){page, sizeof page}, arena);
    if (!fuzz_outcome(record_load(fuzz_directory(), attempt, &record, arena, &error), &error))
        return;
    /* A report that the leader refused would be sent for ever, and hold up those beside it. */
    struct report report = record_report(&record, attempt, 1, HOUR_MS);
    struct command command = {COMMAND_NODE_REPORT, .body = &(struct node_report){&report, 1}};
    ALLOT_ASSERT(command_check(&command, &error));
}

/* The input is a client's cursor, and then the segments with a '|' between them. */
static void check_output(struct bytes input, struct arena *arena)
{
    int64_t cursor;
    if (input.size < sizeof cursor)
        return;
    memcpy(&cursor, input.data, sizeof cursor);
    const uint8_t *at = input.data + sizeof cursor, *end = input.data + input.size;
    for (int slot = 0; slot < OUTPUT_SLOTS; slot++) {
        const uint8_t *bar = memchr(at, '|', (size_t)(end - at));
        struct spool_path path = spool_output_path(fuzz_directory(), attempt, slot);
        fuzz_file(in_spool(&path), (struct bytes){at, (size_t)((bar ? bar : end) - at)}, arena);
        at = bar ? bar + 1 : end;
    }

    struct output_reader reader;
    struct buffer data = {0};
    struct error error = {0};
    bool is_stderr;
    size_t reads = 0;
    output_reader_init(&reader, fuzz_directory(), attempt, cursor);
    while (fuzz_outcome(output_read(&reader, &data, &is_stderr, &error), &error) && data.size)
        ALLOT_ASSERT(++reads <= input.size && output_cursor(&reader) > 0);
    output_reader_close(&reader);
    buffer_close(&data);
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    struct error error = {0};
    size_t choice = fuzz_choose(&input, FIRST_RECORD + COUNT_OF(schemas));
    switch (choice) {
    case MEMBERSHIP:
        check_membership(input);
        break;
    case OWNER:
        fuzz_file("owner", input, arena);
        fuzz_outcome(open_store(&error), &error);
        break;
    case SPOOL:
        fuzz_file("spool", input, arena);
        fuzz_outcome(open_spool(&error), &error);
        break;
    case ATTEMPT:
        check_attempt(input, arena);
        break;
    case OUTPUT:
        check_output(input, arena);
        break;
    case BACKUP:
        fuzz_outcome(backup_read_path(fuzz_file("backup", input, arena), NULL, NULL,
                                      &(struct backup_summary){0}, arena, &error),
                     &error);
        break;
    case JOURNAL:
        fuzz_file("journal", input, arena);
        ALLOT_ASSERT(journal_census(&(struct spool){.root = (char *)fuzz_directory()}, NULL, arena)
                         .n_claims <= input.size);
        break;
    default:
        check_record(choice - FIRST_RECORD, input, arena);
    }
}
