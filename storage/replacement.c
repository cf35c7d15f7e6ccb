#include "storage/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"
#include "storage/marks.h"
#include "storage/ownership.h"

enum { BATCH_BYTES = 16 << 20 };

/* All that a replica keeps. The directory may hold other things, which stay where they are. */
static const char *const kept_files[] = {"data.mdb", "lock.mdb", "log",      "owner",  "epoch",
                                         "level",    "fenced",   "diverged", "removed"};

static bool has_data_in(const char *directory)
{
    struct buffer path = {0};
    bool found = false;
    for (size_t i = 0; !found && i < COUNT_OF(kept_files); i++) {
        path.size = 0;
        buffer_printf(&path, "%s/%s", directory, kept_files[i]);
        found = access(buffer_text(&path), F_OK) == 0;
    }
    buffer_close(&path);
    return found;
}

bool replacement_check(const char *directory, bool *has_data, struct error *error)
{
    struct stat status;
    *has_data = false;
    if (stat(directory, &status) != 0)
        return true;
    if (status.st_uid != geteuid())
        return REFUSE(error,
                      "%s belongs to the user with id %u: run this as that user, or the server "
                      "could not read what it writes",
                      directory, (unsigned)status.st_uid);
    int lock = ownership_lock(directory, error);
    if (lock < 0)
        return false;
    *has_data = has_data_in(directory);
    close(lock);
    return true;
}

static const char *path_in(struct replacement *replacement, const char *directory, const char *name)
{
    return arena_printf(&replacement->arena, "%s/%s", directory, name);
}

static void remove_draft(struct replacement *replacement)
{
    for (size_t i = 0; i < COUNT_OF(kept_files); i++)
        unlink(path_in(replacement, replacement->draft, kept_files[i]));
    rmdir(replacement->draft);
}

bool replacement_open(struct replacement *replacement, const struct store_options *options,
                      struct error *error)
{
    *replacement = (struct replacement){.directory = options->directory, .batch = changes_new()};
    struct store_options drafting = *options;
    drafting.directory = path_in(replacement, options->directory, "restoring");
    /* What an interrupted restore left is removed, but not that of one which is running. */
    int lock = ownership_lock(drafting.directory, error);
    if (lock < 0)
        return false;
    replacement->draft = drafting.directory;
    remove_draft(replacement);
    close(lock);
    replacement->store = store_open(&drafting, error);
    return replacement->store;
}

void replacement_flush(struct replacement *replacement)
{
    struct disk *disk = store_disk(replacement->store);
    struct disk_write write = {.kind = WRITE_CHECKPOINT, .changes = replacement->batch};
    disk->submit(disk, &write);
    disk->wait(disk);
    changes_free(replacement->batch);
    replacement->batch = changes_new();
}

void replacement_add(struct replacement *replacement, struct bytes key, struct bytes value)
{
    changes_set(replacement->batch, key, value);
    if (changes_bytes(replacement->batch) >= BATCH_BYTES)
        replacement_flush(replacement);
}

static bool sync_directory(const char *path, struct error *error)
{
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = (directory >= 0 && fsync(directory) == 0) ||
              FAIL(error, ERROR_SYSTEM, "cannot sync %s: %s", path, strerror(errno));
    if (directory >= 0)
        close(directory);
    return ok;
}

static bool move_files(struct replacement *replacement, const char *from, const char *to,
                       struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(kept_files); i++) {
        const char *path = path_in(replacement, from, kept_files[i]);
        if (rename(path, path_in(replacement, to, kept_files[i])) != 0 && errno != ENOENT)
            return FAIL(error, ERROR_SYSTEM, "cannot move %s into %s: %s", path, to,
                        strerror(errno));
    }
    return sync_directory(to, error) && sync_directory(from, error);
}

bool replacement_commit(struct replacement *replacement, int64_t epoch, int64_t level,
                        const char **aside, struct error *error)
{
    const char *directory = replacement->directory;
    store_close(replacement->store);
    replacement->store = NULL;
    int lock = ownership_lock(directory, error);
    if (lock < 0)
        return false;
    *aside = has_data_in(directory)
                 ? arena_printf(&replacement->arena, "%s/replaced-%" PRId64, directory, epoch)
                 : NULL;
    const char *unfinished = path_in(replacement, directory, mark_names[MARK_UNFINISHED]);
    bool ok = mark_write(replacement->draft, MARK_EPOCH, epoch, error) &&
              (level <= 1 || mark_write(replacement->draft, MARK_LEVEL, level, error)) &&
              mark_write(directory, MARK_UNFINISHED, epoch, error) &&
              (!*aside || (directory_make(*aside, 0700, error) &&
                           move_files(replacement, directory, *aside, error))) &&
              move_files(replacement, replacement->draft, directory, error) &&
              (unlink(unfinished) == 0 ||
               FAIL(error, ERROR_SYSTEM, "cannot remove %s: %s", unfinished, strerror(errno))) &&
              sync_directory(directory, error);
    close(lock);
    return ok;
}

void replacement_close(struct replacement *replacement)
{
    store_close(replacement->store);
    if (replacement->draft)
        remove_draft(replacement);
    changes_free(replacement->batch);
    arena_close(&replacement->arena);
    *replacement = (struct replacement){0};
}
