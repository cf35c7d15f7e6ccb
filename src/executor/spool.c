#include "executor/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/system.h"

enum { SMALL_FILE_BYTES_MAX = 4096 };

static const char *const live_suffixes[] = {
    [LIVE_SOCKET] = "socket",   [LIVE_STOP] = "stop",     [LIVE_SCRIPT] = "script",
    [LIVE_CGROUPS] = "cgroups", [LIVE_RECORD] = "record", [LIVE_KIT] = "kit",
};

static struct spool_path path_in(const char *root, const char *name)
{
    struct spool_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", root, name);
    return path;
}

struct spool_path spool_live_path(const char *root, struct attempt_id id, enum live_file file)
{
    struct spool_path path;
    snprintf(path.text, sizeof path.text, "%s/live/%" PRId64 ".%" PRId64 ".%s", root, id.job,
             id.attempt, live_suffixes[file]);
    return path;
}

struct spool_path spool_output_path(const char *root, struct attempt_id id, int slot)
{
    struct spool_path path;
    snprintf(path.text, sizeof path.text, "%s/output/%" PRId64 ".%" PRId64 ".%d", root, id.job,
             id.attempt, slot);
    return path;
}

static bool fail_on(const char *doing, const char *path, struct error *error)
{
    return FAIL(error, ERROR_SYSTEM, "cannot %s %s: %s", doing, path, strerror(errno));
}

/* Jobs pass through these directories as other users, so the umask has no say in a new one. */
static bool make_directory(const char *path, mode_t mode, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return directory_make_passable(path, mode, error) &&
               (chmod(path, mode) == 0 || fail_on("set the mode of", path, error));
    if (!S_ISDIR(status.st_mode))
        return REFUSE(error, "%s is not a directory", path);
    if (status.st_uid != geteuid() || (status.st_mode & S_IWOTH))
        return REFUSE(error, "%s must belong to the executor's user, and not be writable by all",
                      path);
    return true;
}

static bool take_lock(struct spool *spool, struct error *error)
{
    struct spool_path path = path_in(spool->root, "lock");
    spool->lock = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (spool->lock >= 0 && flock(spool->lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        return REFUSE(error, "the spool %s is in use by another executor", spool->root);
    return fail_on("lock", path.text, error);
}

static bool read_boot(int64_t *boot, struct error *error)
{
    struct buffer text = {0};
    bool ok = file_read("/proc/sys/kernel/random/boot_id", SMALL_FILE_BYTES_MAX, &text, error);
    if (ok) {
        struct digest digest = digest_of(buffer_bytes(&text));
        memcpy(boot, digest.bytes, sizeof *boot);
    }
    buffer_close(&text);
    return ok;
}

bool spool_confirm_boot(struct spool *spool, struct error *error)
{
    char text[64];
    snprintf(text, sizeof text, "%d %" PRId64 "\n", SPOOL_FORMAT, spool->boot);
    spool->rebooted = false;
    return file_replace(path_in(spool->root, "spool").text, bytes_of_text(text), 0600, error);
}

static bool check_format(struct spool *spool, struct error *error)
{
    struct buffer text = {0};
    bool ok = file_read(path_in(spool->root, "spool").text, SMALL_FILE_BYTES_MAX, &text, error);
    if (ok) {
        char *rest;
        long format = strtol(buffer_text(&text), &rest, 10);
        spool->rebooted = strtoll(rest, NULL, 10) != spool->boot;
        if (format != SPOOL_FORMAT)
            ok = REFUSE(error, "the spool %s has format %ld, and Allot %s reads format %d",
                        spool->root, format, ALLOT_VERSION, SPOOL_FORMAT);
    } else if (error->code == ERROR_NOT_FOUND) {
        ok = spool_confirm_boot(spool, error);
    }
    buffer_close(&text);
    return ok;
}

bool spool_open(struct spool *spool, const char *path, struct error *error)
{
    *spool = (struct spool){.lock = -1};
    if (!make_directory(path, 0755, error))
        return false;
    spool->root = realpath(path, NULL);
    if (!spool->root)
        return fail_on("find", path, error);
    if (strlen(spool->root) > SPOOL_ROOT_BYTES_MAX)
        return REFUSE(error, "the spool's path is over %d bytes", SPOOL_ROOT_BYTES_MAX);
    return take_lock(spool, error) && read_boot(&spool->boot, error) &&
           check_format(spool, error) &&
           make_directory(path_in(spool->root, "live").text, 0755, error) &&
           make_directory(path_in(spool->root, "output").text, 0700, error);
}

int64_t spool_instance(const struct spool *spool)
{
    struct stat lock = {0};
    fstat(spool->lock, &lock);
    return spool->boot ^ (int64_t)((uint64_t)lock.st_dev << 32 ^ lock.st_ino);
}

void spool_close(struct spool *spool)
{
    if (spool->lock >= 0)
        close(spool->lock);
    free(spool->root);
    *spool = (struct spool){.lock = -1};
}

static bool parse_name(const char *name, const char *suffix, struct attempt_id *id)
{
    char *at;
    id->job = strtoll(name, &at, 10);
    if (*at != '.')
        return false;
    id->attempt = strtoll(at + 1, &at, 10);
    return id->job > 0 && id->attempt > 0 && *at == '.' && strcmp(at + 1, suffix) == 0;
}

static bool list(struct spool_path path, const char *suffix, attempt_ids *ids, struct error *error)
{
    DIR *directory = opendir(path.text);
    if (!directory)
        return fail_on("list", path.text, error);
    for (const struct dirent *entry = readdir(directory); entry; entry = readdir(directory)) {
        struct attempt_id id;
        if (parse_name(entry->d_name, suffix, &id))
            VECTOR_PUSH(ids, id);
    }
    closedir(directory);
    return true;
}

bool spool_list_live(const char *root, attempt_ids *ids, struct error *error)
{
    return list(path_in(root, "live"), live_suffixes[LIVE_RECORD], ids, error);
}

bool spool_list_output(const char *root, attempt_ids *ids, struct error *error)
{
    return list(path_in(root, "output"), "0", ids, error);
}

static void remove_kit(const char *path)
{
    DIR *kit = opendir(path);
    if (!kit)
        return;
    for (const struct dirent *entry = readdir(kit); entry; entry = readdir(kit))
        unlinkat(dirfd(kit), entry->d_name, 0);
    closedir(kit);
    rmdir(path);
}

void spool_forget(const char *root, struct attempt_id id)
{
    remove_kit(spool_live_path(root, id, LIVE_KIT).text);
    /* The record goes last, so that whatever an interruption leaves is found again. */
    for (enum live_file file = LIVE_SOCKET; file <= LIVE_RECORD; file++)
        unlink(spool_live_path(root, id, file).text);
}
