#include "server/restore.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/calendar.h"
#include "base/system.h"
#include "core/audit.h"
#include "core/level.h"
#include "core/recovery.h"
#include "core/upkeep.h"
#include "server/fence.h"
#include "server/seed.h"
#include "storage/marks.h"
#include "storage/replacement.h"

/* Cluster time may be a little ahead of a clock that is right. */
#define CLOCK_AWAITED_MAX_MS (10 * SECOND_MS)

static void add_former(void *context, const char *address)
{
    struct restore *restore = context;
    for (size_t i = 0; i < restore->former.count; i++)
        if (strcmp(restore->former.items[i], address) == 0)
            return;
    if (!restore->options.is_scratch && restore->former.count < FORMER_REPLICAS_MAX &&
        strcmp(address, restore->self.address) != 0)
        VECTOR_PUSH(&restore->former, arena_copy_text(&restore->arena, address));
}

static bool check_record(struct bytes key, struct bytes value, struct error *error)
{
    return (key.size <= RECORD_KEY_BYTES_MAX && value.size <= RECORD_VALUE_BYTES_MAX) ||
           FAIL(error, ERROR_MALFORMED, "a record is too large");
}

static bool keep_if_live(void *context, struct bytes key, struct bytes value, struct error *error)
{
    struct restore *restore = context;
    if (!check_record(key, value, error))
        return false;
    if (key.data[0] < RECORD_LIVE_END || key.data[0] == RECORD_RECOVERY)
        records_put(restore->records, key, value);
    return true;
}

static bool read_backup(struct restore *restore, struct error *error)
{
    const char *path = restore->options.backup;
    const struct backup_header *header = &restore->summary.header;
    restore->records = records_open(NULL);
    if (strcmp(path, "-") == 0)
        return REFUSE(error, "a backup is read twice, so it must be a file and not standard input");
    if (!backup_read_path(path, keep_if_live, restore, &restore->summary, &restore->arena, error) ||
        !level_check_supported(header->level, path, error))
        return false;
    if (restore->options.is_scratch && restore_keeps_secret(restore))
        return REFUSE(error, "a scratch cluster needs a secret of its own, or the real nodes could "
                             "take it for theirs: give secret_file 64 new hexadecimal digits");
    if (restore->options.is_scratch && restore->config.n_providers)
        return REFUSE(error,
                      "a scratch cluster would give back the real one's rented nodes, and "
                      "rent more: take `providers` out of %s",
                      restore->options.config);
    if (!restore->options.is_scratch && strcmp(header->cluster, restore->config.cluster) != 0)
        return REFUSE(error,
                      "%s is a backup of the cluster \"%s\", and %s is for \"%s\": correct one, or "
                      "give --scratch to make a separate copy",
                      path, header->cluster, restore->options.config, restore->config.cluster);
    for (size_t i = 0; i < header->n_replicas; i++)
        add_former(restore, header->replicas[i]);
    return machine_restore(&restore->machine, restore->records, error);
}

static bool replay(void *context, int64_t index, struct bytes entry, struct error *error)
{
    return machine_apply(&((struct restore *)context)->machine, index, entry, NULL, NULL, error);
}

static struct store_options store_options_of(const struct restore *restore)
{
    return (struct store_options){.directory = restore->config.data,
                                  .cluster = restore->config.cluster,
                                  .member = restore->self.id};
}

/* The end of its log may never have been committed; but it may have been, and acknowledged. */
static bool read_directory(struct restore *restore, struct error *error)
{
    const char *data = restore->config.data;
    struct store_options options = store_options_of(restore);
    struct backup_header *header = &restore->summary.header;
    int64_t level;
    if (!restore->has_data)
        return REFUSE(
            error, "%s holds no data to recover: try another replica, or restore a backup", data);
    if (access(arena_printf(&restore->arena, "%s/diverged", data), F_OK) == 0)
        return REFUSE(error,
                      "the data in %s differed from the other replicas': try another, or restore a "
                      "backup, or remove %s/diverged to use it all the same",
                      data, data);
    if (!mark_read(data, MARK_LEVEL, &level, error) || !level_check_supported(level, data, error))
        return false;
    /* The copy gets a tally of its own, so damage that is not found now never will be. */
    options.inspection = INSPECT_FIRST;
    restore->store = store_open(&options, error);
    if (!restore->store)
        return false;
    restore->records = records_open(store_disk(restore->store));
    if (!machine_restore(&restore->machine, restore->records, error) ||
        !seed_replay(store_disk(restore->store), &(struct seed_hooks){replay, add_former}, restore,
                     &restore->end, error))
        return false;
    header->index = restore->end.index;
    header->time_ms = restore->machine.state.cluster.now_ms;
    return true;
}

bool restore_keeps_secret(const struct restore *restore)
{
    const struct digest *then = &restore->summary.header.secret_fingerprint;
    struct digest used = secret_fingerprint(&restore->keyring.used),
                  spare = secret_fingerprint(&restore->keyring.spare);
    return !restore->options.backup || memcmp(then, &used, sizeof used) == 0 ||
           (restore->keyring.spare_is && memcmp(then, &spare, sizeof spare) == 0);
}

/* The epoch, and with it the new job ids, come from the clock. */
static bool await_clock(const struct restore *restore, struct error *error)
{
    int64_t marked, after_ms = max_i64(restore->machine.state.cluster.now_ms, restore->fenced);
    if (!mark_read(restore->config.data, MARK_EPOCH, &marked, error))
        return false;
    after_ms = max_i64(max_i64(after_ms, marked), restore->summary.header.time_ms);
    if (after_ms - wall_ms() > CLOCK_AWAITED_MAX_MS)
        return REFUSE(
            error,
            "this machine's clock says %s, and the cluster had reached %s: set the clock, "
            "since new job ids are worked out from it",
            show_time(wall_ms()).text, show_time(after_ms).text);
    while (wall_ms() <= after_ms)
        usleep(10000);
    return true;
}

bool restore_prepare(struct restore *restore, const struct restore_options *options,
                     struct error *error)
{
    struct server_config *config = &restore->config;
    const struct state *state = &restore->machine.state;
    restore->options = *options;
    if (!server_config_load(options->config, config, &restore->arena, error))
        return false;
    for (size_t i = 0; i < config->n_replicas; i++)
        if (strcmp(config->replicas[i].name, config->name) == 0)
            restore->self = config->replicas[i];
    for (size_t i = 0; i < config->n_replicas; i++)
        add_former(restore, config->replicas[i].address);
    if (!keyring_read(config->secret_file, &restore->keyring, error) ||
        !replacement_check(config->data, &restore->has_data, error) ||
        !mark_read(config->data, MARK_FENCED, &restore->fenced, error) ||
        !(options->backup ? read_backup(restore, error) : read_directory(restore, error)))
        return false;
    if (!state_is_founded(state))
        return REFUSE(error, "there is no cluster in %s",
                      options->backup ? options->backup : config->data);
    if (!state_audit(state, error)) {
        error_wrap(error, "the state is not consistent");
        return false;
    }
    struct recovery earlier = recovery_read(state, &restore->arena);
    for (size_t i = 0; i < earlier.n_former; i++)
        add_former(restore, earlier.former[i]);
    return await_clock(restore, error);
}

static bool copy_from_backup(void *context, struct bytes key, struct bytes value,
                             struct error *error)
{
    if (!check_record(key, value, error))
        return false;
    replacement_add(context, key, value);
    return true;
}

static bool copy_from_records(void *context, struct bytes key, struct bytes value)
{
    replacement_add(context, key, value);
    return true;
}

static void close_source(struct restore *restore)
{
    machine_close(&restore->machine);
    records_close(restore->records);
    store_close(restore->store);
    restore->records = NULL;
    restore->store = NULL;
}

static bool copy_records(struct restore *restore, struct replacement *replacement,
                         struct error *error)
{
    struct backup_summary again;
    const char *path = restore->options.backup;
    if (!path)
        records_scan(restore->records, (struct bytes){0}, 0, copy_from_records, replacement);
    close_source(restore);
    if (path &&
        (!backup_read_path(path, copy_from_backup, replacement, &again, &restore->arena, error) ||
         !(memcmp(&again.seal, &restore->summary.seal, sizeof again.seal) == 0 ||
           REFUSE(error, "%s has been replaced since it was checked", path))))
        return false;
    replacement_flush(replacement);
    return true;
}

/* The secret may have been rotated since, or replaced. The file is what counts. */
static void follow_keyring(struct cluster *cluster, const struct keyring *keyring)
{
    if (keyring->used.id == cluster->secret ||
        (keyring->spare_is == SPARE_NEXT && keyring->spare.id == cluster->secret))
        return;
    cluster->secret = keyring->used.id;
    cluster->rotation = keyring->spare_is == SPARE_OLD ? ROTATION_OVERLAP : ROTATION_NONE;
}

static bool begin_epoch(struct restore *restore, struct disk *disk, struct error *error)
{
    struct state *state = &restore->machine.state;
    restore->records = records_open(disk);
    if (!machine_restore(&restore->machine, restore->records, error))
        return false;
    struct recovery recovery = {.from_replica = !restore->options.backup,
                                .as_of_ms = restore->summary.header.time_ms,
                                .last_job = state->cluster.last_job,
                                .former = restore->former.items,
                                .n_former = restore->former.count};
    /* The nodes may still have jobs from the ids that an unfinished restore skipped. */
    if (state->cluster.reconciling)
        recovery.last_job = recovery_read(state, &restore->arena).last_job;
    state_begin(state, max_i64(wall_ms(), state->cluster.now_ms + 1));
    follow_keyring(&state->cluster, &restore->keyring);
    recovery_begin(state, &recovery, restore->options.wait_ms);
    state_commit(state);
    restore->next_job = state->cluster.last_job + 1;
    struct replica_member self = {restore->self.id, restore->self.name, restore->self.address,
                                  restore->self.site, .disk = random_id()};
    seed_write(disk, self, restore->summary.header.index, records_freeze(restore->records));
    return true;
}

static bool write_client_config(struct restore *restore, struct error *error)
{
    const struct state *state = &restore->machine.state;
    for (size_t i = 0; i < state->identities.count; i++) {
        const struct identity *identity = state->identities.items[i];
        if (!identity->administrator || identity->revoked)
            continue;
        struct principal principal = {IDENTITY_USER, .nonce = identity->nonce};
        memcpy(principal.name, identity->name, strlen(identity->name) + 1);
        struct credential credential = keyring_issue(&restore->keyring, principal);
        struct principal_text text = principal_format(&credential.principal);
        char key[DIGEST_HEX_SIZE];
        hex_encode(credential.key.bytes, DIGEST_BYTES, key);
        struct client_config config = {
            .replicas = &restore->self.address, .n_replicas = 1, .identity = text.text, .key = key};
        return config_save(restore->options.client_config, &client_config_schema, &config, error);
    }
    return REFUSE(error, "the cluster has no administrator whose key is valid");
}

bool restore_carry_out(struct restore *restore, struct error *error)
{
    struct replacement replacement;
    struct store_options options = store_options_of(restore);
    const char *aside = NULL;
    bool ok = replacement_open(&replacement, &options, error) &&
              copy_records(restore, &replacement, error) &&
              begin_epoch(restore, store_disk(replacement.store), error) &&
              (!restore->options.client_config || write_client_config(restore, error));
    struct cluster cluster = restore->machine.state.cluster;
    close_source(restore);
    ok = ok && replacement_commit(&replacement, cluster.epoch, cluster.level, &aside, error);
    restore->aside = aside ? arena_copy_text(&restore->arena, aside) : NULL;
    replacement_close(&replacement);
    return ok;
}

void restore_close(struct restore *restore)
{
    close_source(restore);
    free((void *)restore->former.items);
    arena_close(&restore->arena);
    explicit_bzero(restore, sizeof *restore);
}
