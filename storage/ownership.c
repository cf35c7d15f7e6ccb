#include "storage/ownership.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/system.h"
#include "storage/checksum.h"
#include "storage/ring.h"

enum { LABEL_BYTES_MAX = 4096 };

#define KEY_OWNER bytes_of_text("owner")

int ownership_lock(const char *directory, struct error *error)
{
    if (!directory_make(directory, 0700, error))
        return -1;
    int descriptor = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor >= 0 && flock(descriptor, LOCK_EX | LOCK_NB) == 0)
        return descriptor;
    if (errno == EWOULDBLOCK)
        error_set(error, ERROR_REFUSED, "the data directory %s is in use by another server",
                  directory);
    else
        error_set(error, ERROR_SYSTEM, "cannot lock %s: %s", directory, strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    return -1;
}

/* Takes the line "NAME VALUE" off the text, and returns the value or NULL. */
static const char *take_line(char **text, const char *name)
{
    const char *line = strsep(text, "\n");
    size_t size = strlen(name);
    return line && strncmp(line, name, size) == 0 && line[size] == ' ' ? line + size + 1 : NULL;
}

static bool check_label(const struct store_options *options, struct buffer *label,
                        struct error *error)
{
    const char *directory = options->directory;
    char *text = (char *)buffer_text(label);
    const char *format = take_line(&text, "format");
    if (format && strtoll(format, NULL, 10) > STORE_FORMAT)
        return REFUSE(error,
                      "the data directory %s has format %s, which is newer than the format %d of "
                      "Allot " ALLOT_VERSION,
                      directory, format, STORE_FORMAT);
    const char *cluster = take_line(&text, "cluster"), *member = take_line(&text, "member");
    if (!format || !cluster || !member)
        return FAIL(error, ERROR_MALFORMED, "the file %s/owner is damaged", directory);
    if (strcmp(cluster, options->cluster) != 0)
        return REFUSE(error, "the data directory %s belongs to another cluster: \"%s\", not \"%s\"",
                      directory, cluster, options->cluster);
    if (strtoll(member, NULL, 10) != options->member)
        return REFUSE(error, "the data directory %s belongs to another replica: %s, not %" PRId64,
                      directory, member, options->member);
    return true;
}

static bool claim_tables(const struct store_options *options, struct tables *tables,
                         struct bytes label, uint32_t seal, bool must_exist, struct error *error)
{
    struct transaction transaction = transaction_write(tables);
    struct bytes stored;
    bool ok = true;
    if (table_get(&transaction, TABLE_META, KEY_OWNER, &stored)) {
        struct buffer copy = {0};
        buffer_add(&copy, stored.data, stored.size);
        ok = check_label(options, &copy, error);
        buffer_close(&copy);
    } else if (must_exist) {
        tables_damaged(tables, "data.mdb is missing or has been emptied");
    } else {
        ok = ring_create(options->directory, seal, error);
        if (ok)
            table_put(&transaction, TABLE_META, KEY_OWNER, (struct bytes){0}, label);
    }
    transaction_commit(&transaction);
    return ok;
}

/* The label is kept twice. The file can be read whatever a later format does with LMDB, and shows
 * that an empty database is a lost one; the copy inside shows a database from elsewhere. */
bool ownership_open_tables(const struct store_options *options, struct tables *tables,
                           uint32_t *log_seal, struct error *error)
{
    if (strchr(options->cluster, '\n') || strlen(options->cluster) > LABEL_BYTES_MAX / 2)
        return REFUSE(error, "a cluster's name is one line of at most %d bytes",
                      LABEL_BYTES_MAX / 2);
    struct buffer path = {0}, found = {0}, label = {0};
    buffer_printf(&path, "%s/owner", options->directory);
    buffer_printf(&label, "format %d\ncluster %s\nmember %" PRId64 "\n", STORE_FORMAT,
                  options->cluster, options->member);
    /* It leaves out the label's first line, so that a later format can keep the log. */
    *log_seal = checksum_add(0, bytes_of_text(strchr(buffer_text(&label), '\n') + 1));
    bool is_labelled = file_read(buffer_text(&path), LABEL_BYTES_MAX, &found, error);
    bool ok =
        (is_labelled ? check_label(options, &found, error) : error->code == ERROR_NOT_FOUND) &&
        tables_open(tables, options->directory, error) &&
        claim_tables(options, tables, buffer_bytes(&label), *log_seal, is_labelled, error) &&
        (is_labelled || file_replace(buffer_text(&path), buffer_bytes(&label), 0600, error));
    buffer_close(&path);
    buffer_close(&found);
    buffer_close(&label);
    return ok;
}
