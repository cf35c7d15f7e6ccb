/* Files for a test to read, in a directory that is removed afterwards. */
#ifndef ALLOT_TESTS_FILES_H
#define ALLOT_TESTS_FILES_H

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/system.h"
#include "tests/unit/unit.h"

/* A group's setup: makes an empty directory the current one. */
static inline int files_enter(void **state)
{
    char directory[] = "/tmp/allot-test-XXXXXX";
    (void)state;
    return mkdtemp(directory) ? chdir(directory) : -1;
}

static inline int files_remove(const char *path, const struct stat *status, int type,
                               struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

/* Its teardown. */
static inline int files_leave(void **state)
{
    char *directory = getcwd(NULL, 0);
    int result = directory && strstr(directory, "/allot-test-")
                     ? nftw(directory, files_remove, 8, FTW_DEPTH | FTW_PHYS)
                     : -1;
    (void)state;
    free(directory);
    return result;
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
