#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <string.h>

#include "base/system.h"
#include "tests/unit/scratch.h"
#include "wire/codec.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct scratch_path directory;

static void write_file(const char *path, struct bytes contents)
{
    /* Some file systems flush a file that is truncated to nothing and written again. */
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    ALLOT_ASSERT(file >= 0 && write_all(file, contents));
    ALLOT_ASSERT(ftruncate(file, (off_t)contents.size) == 0);
    close(file);
}

void fuzz_seed(struct bytes input)
{
    static int count;
    const char *seeds = getenv("ALLOT_FUZZ_SEEDS");
    if (!seeds)
        return;
    struct buffer path = {0};
    buffer_printf(&path, "%s/seed-%d", seeds, ++count);
    write_file(buffer_text(&path), input);
    buffer_close(&path);
}

void fuzz_seed_choice(size_t choice, struct bytes rest)
{
    struct buffer input = {0};
    buffer_add_byte(&input, (uint8_t)choice);
    buffer_add(&input, rest.data, rest.size);
    fuzz_seed(buffer_bytes(&input));
    buffer_close(&input);
}

void fuzz_seed_object(size_t choice, const struct schema *schema, const void *object)
{
    struct buffer encoded = {0};
    codec_encode(&encoded, schema, object);
    fuzz_seed_choice(choice, buffer_bytes(&encoded));
    buffer_close(&encoded);
}

size_t fuzz_choose(struct bytes *input, size_t count)
{
    if (!input->size)
        return 0;
    input->size--;
    return *input->data++ % count;
}

static void remove_directory(void)
{
    scratch_remove(&directory);
}

const char *fuzz_directory(void)
{
    if (!*directory.text) {
        directory = scratch_make();
        atexit(remove_directory);
    }
    return directory.text;
}

const char *fuzz_file(const char *name, struct bytes contents, struct arena *arena)
{
    const char *path = arena_printf(arena, "%s/%s", fuzz_directory(), name);
    write_file(path, contents);
    return path;
}

bool fuzz_outcome(bool ok, const struct error *error)
{
    ALLOT_ASSERT(ok || (error->code != ERROR_NONE && *error->message));
    return ok;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    struct arena arena = {0};
    fuzz_make_seeds(&arena);
    arena_close(&arena);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    fuzz_one((struct bytes){data, size}, &arena);
    arena_close(&arena);
    return 0;
}
