/* Files for a test to read, in a directory that is removed afterwards. */
#ifndef ALLOT_TESTS_FILES_H
#define ALLOT_TESTS_FILES_H

#include "base/system.h"
#include "tests/unit/scratch.h"
#include "tests/unit/unit.h"

static struct scratch_path files_directory;

/* A group's setup: makes an empty directory the current one. */
static inline int files_enter(void **state)
{
    (void)state;
    files_directory = scratch_make();
    return chdir(files_directory.text);
}

/* Its teardown. */
static inline int files_leave(void **state)
{
    (void)state;
    scratch_remove(&files_directory);
    return 0;
}

/* For only its owner to read. Returns the name. */
static inline const char *file_of_bytes(const char *name, struct bytes contents)
{
    struct error error;
    assert_true(file_replace(name, contents, 0600, &error));
    return name;
}

static inline const char *file_of(const char *name, const char *text)
{
    return file_of_bytes(name, bytes_of_text(text));
}

#endif
