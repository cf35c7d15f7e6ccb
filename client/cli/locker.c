#include "client/cli/locker.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/system.h"
#include "core/check.h"
#include "wire/codec.h"
#include "wire/keys.h"

/* A copy is its stamp, in this many digits and a newline, and then the archive. */
enum { STAMP_DIGITS = 18 };

const char *const parcel_labels[] = {"prompt", "files", NULL};

static const struct field recipe_fields[] = {
    FIELD(1, recipe, submit, .schema = &submit_schema),
    FIELD(2, recipe, pool),
};
static SCHEMA(recipe);

bool locker_check_name(const char *name, struct error *error)
{
    if (*name && !name[strspn(name, "0123456789")])
        return FAIL(error, ERROR_USAGE,
                    "the name %.64s would be taken for a job's id: put a letter in it", name);
    return check_name("a shell's name", name, error);
}

bool locker_find(struct locker *locker, struct cli *cli, const char *name)
{
    struct arena *arena = &cli->arena;
    struct principal self;
    struct cluster_view cluster;
    struct request request = {QUERY_CLUSTER, .reply_schema = &cluster_view_schema,
                              .reply = &cluster, .stale = true};
    if (!cli_call(cli, request, arena) ||
        !principal_parse(cli->config.identity, &self, &cli->error))
        return false;
    char *folder = arena_copy_text(arena, cluster.cluster);
    for (char *at = folder; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '-')
            *at = '_';
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (!(state && *state) && !(home && *home))
        return REFUSE(&cli->error, "a named shell is kept under $HOME, which is not set");
    *locker = (struct locker){cli, name, arena_copy_text(arena, self.name),
                              .key = arena_printf(arena, "%s/%s/%s", folder, self.name, name)};
    locker->path = state && *state
                       ? arena_printf(arena, "%s/allot/shells/%s", state, locker->key)
                       : arena_printf(arena, "%s/.local/state/allot/shells/%s", home, locker->key);
    return true;
}

static const char *path_of(const struct locker *locker, const char *file)
{
    return arena_printf(&locker->cli->arena, "%s/%s", locker->path, file);
}

static const char *parcel_path(const struct locker *locker, enum parcel parcel)
{
    return arena_printf(&locker->cli->arena, "%s/%s.copy", locker->path, parcel_labels[parcel]);
}

int locker_lock(const struct locker *locker)
{
    if (!directory_make(locker->path, 0700, &locker->cli->error))
        return -1;
    int lock = open(path_of(locker, "lock"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock < 0)
        error_set(&locker->cli->error, ERROR_SYSTEM, "cannot write in %s: %s", locker->path,
                  strerror(errno));
    else
        flock(lock, LOCK_EX); /* Where the filesystem has no locks, it goes on without. */
    return lock;
}

static bool store(const struct locker *locker, const char *path, struct buffer *contents)
{
    struct error *error = &locker->cli->error;
    bool ok = directory_make(locker->path, 0700, error) &&
              file_replace(path, buffer_bytes(contents), 0600, error);
    buffer_close(contents);
    return ok;
}

bool locker_read_recipe(const struct locker *locker, struct recipe *recipe)
{
    struct cli *cli = locker->cli;
    struct buffer read = {0};
    const char *path = path_of(locker, "recipe");
    bool found = file_read(path, REQUEST_BYTES_MAX, &read, &cli->error);
    struct bytes bytes = {arena_copy(&cli->arena, read.data, read.size), read.size};
    buffer_close(&read);
    return found &&
           ((codec_decode(bytes, &recipe_schema, CODEC_STRICT, recipe, &cli->arena, &cli->error) &&
             recipe->submit.launch.n_arguments == 1) ||
            REFUSE(&cli->error,
                   "%s is damaged, or from a later version: `allot shell --name %s` replaces it",
                   path, locker->name));
}

bool locker_write_recipe(const struct locker *locker, const struct recipe *recipe)
{
    struct buffer encoded = {0};
    codec_encode(&encoded, &recipe_schema, recipe);
    return store(locker, path_of(locker, "recipe"), &encoded);
}

int64_t locker_stamp(const struct locker *locker, enum parcel parcel)
{
    char digits[STAMP_DIGITS + 1] = "";
    int64_t stamp;
    int file = open(parcel_path(locker, parcel), O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    bool ok = read(file, digits, STAMP_DIGITS) == STAMP_DIGITS &&
              parse_integer(digits, 0, PARCEL_STAMP_MAX, &stamp, &(struct error){0});
    close(file);
    return ok ? stamp : 0;
}

bool locker_read_parcel(const struct locker *locker, enum parcel parcel, struct buffer *out)
{
    if (!file_read(parcel_path(locker, parcel), PARCEL_BYTES_MAX + STAMP_DIGITS + 1, out,
                   &locker->cli->error))
        return false;
    buffer_consume(out, (size_t)min_i64(STAMP_DIGITS + 1, (int64_t)out->size));
    return true;
}

bool locker_write_parcel(const struct locker *locker, enum parcel parcel, int64_t stamp,
                         struct bytes archive)
{
    struct buffer copy = {0};
    buffer_printf(&copy, "%0*" PRId64 "\n", STAMP_DIGITS, stamp);
    buffer_add(&copy, archive.data, archive.size);
    return store(locker, parcel_path(locker, parcel), &copy);
}

void locker_empty(const struct locker *locker)
{
    for (enum parcel parcel = 0; parcel < PARCELS; parcel++)
        unlink(parcel_path(locker, parcel));
    unlink(path_of(locker, "recipe"));
    unlink(path_of(locker, "lock"));
    rmdir(locker->path);
}
