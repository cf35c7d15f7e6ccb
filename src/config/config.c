#include "config/config.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log_line.h"
#include "base/system.h"
#include "base/text.h"
#include "config/binding.h"
#include "core/labels.h"
#include "wire/address.h"
#include "wire/keys.h"

static const struct field replica_config_fields[] = {
    FIELD(1, replica_config, id, .flags = REQUIRED),
    FIELD(2, replica_config, name, .flags = REQUIRED),
    FIELD(3, replica_config, address, .flags = REQUIRED),
    FIELD(4, replica_config, site, .flags = OMIT_IF_ZERO),
};
static SCHEMA(replica_config);

static const struct field provider_config_fields[] = {
    FIELD(1, provider_config, name, .flags = REQUIRED),
    FIELD(2, provider_config, grow, .flags = REQUIRED),
    FIELD(3, provider_config, shrink, .flags = REQUIRED),
};
static SCHEMA(provider_config);

static const struct field server_config_fields[] = {
    FIELD(1, server_config, cluster, .flags = REQUIRED),
    FIELD(2, server_config, name, .flags = REQUIRED),
    FIELD(3, server_config, data, .flags = REQUIRED),
    FIELD(4, server_config, secret_file, .flags = REQUIRED),
    FIELD(5, server_config, listen, .flags = OMIT_IF_ZERO),
    LIST(6, server_config, replicas, .flags = REQUIRED, .schema = &replica_config_schema),
    FIELD(7, server_config, administrator, .flags = OMIT_IF_ZERO),
    FIELD(8, server_config, administrator_unix_user, .flags = OMIT_IF_ZERO),
    FIELD(9, server_config, election_timeout_ms, .flags = OMIT_IF_ZERO | DURATION),
    FIELD(10, server_config, checkpoint_entries, .flags = OMIT_IF_ZERO),
    FIELD(11, server_config, trailing_entries, .flags = OMIT_IF_ZERO),
    FIELD(12, server_config, log_format, .flags = OMIT_IF_ZERO),
    FIELD(13, server_config, join, .flags = OMIT_IF_ZERO),
    FIELD(14, server_config, backup_directory, .flags = OMIT_IF_ZERO),
    FIELD(15, server_config, backup_every_ms, .flags = OMIT_IF_ZERO | DURATION),
    FIELD(16, server_config, backup_keep, .flags = OMIT_IF_ZERO),
    FIELD(17, server_config, http, .flags = OMIT_IF_ZERO),
    FIELD(18, server_config, http_url, .flags = OMIT_IF_ZERO),
    FIELD(19, server_config, http_certificate, .flags = OMIT_IF_ZERO),
    FIELD(20, server_config, http_key, .flags = OMIT_IF_ZERO),
    FIELD(21, server_config, http_behind_proxy, .flags = OMIT_IF_ZERO),
    FIELD(22, server_config, http_timeout_ms, .flags = OMIT_IF_ZERO | DURATION),
    LIST(23, server_config, providers, .flags = OMIT_IF_ZERO, .schema = &provider_config_schema),
};
SCHEMA(server_config);

static const struct field executor_config_fields[] = {
    LIST(1, executor_config, replicas, .flags = REQUIRED),
    FIELD(2, executor_config, identity, .flags = REQUIRED),
    FIELD(3, executor_config, key, .flags = REQUIRED),
    FIELD(4, executor_config, spool, .flags = REQUIRED),
    FIELD(5, executor_config, host, .flags = OMIT_IF_ZERO),
    FIELD(6, executor_config, gpus),
    FIELD(7, executor_config, cpus, .flags = OMIT_IF_ZERO),
    FIELD(8, executor_config, memory, .flags = OMIT_IF_ZERO),
    FIELD(9, executor_config, allow_root, .flags = OMIT_IF_ZERO),
    FIELD(10, executor_config, log_format, .flags = OMIT_IF_ZERO),
    FIELD(11, executor_config, cgroup, .flags = OMIT_IF_ZERO),
    LIST(12, executor_config, gpu_devices, .flags = OMIT_IF_ZERO),
    FIELD(13, executor_config, kill_timeout_ms, .flags = OMIT_IF_ZERO | DURATION),
    FIELD(14, executor_config, pretend_gpus, .flags = OMIT_IF_ZERO),
    FIELD(15, executor_config, nvml_library, .flags = OMIT_IF_ZERO),
    LIST(16, executor_config, fatal_xids, .flags = OMIT_IF_ZERO),
    FIELD(17, executor_config, health_command, .flags = OMIT_IF_ZERO),
    FIELD(18, executor_config, repair_command, .flags = OMIT_IF_ZERO),
    FIELD(19, executor_config, health_interval_ms, .flags = OMIT_IF_ZERO | DURATION),
    FIELD(20, executor_config, health_timeout_ms, .flags = OMIT_IF_ZERO | DURATION),
    FIELD(21, executor_config, repair_timeout_ms, .flags = OMIT_IF_ZERO | DURATION),
    LIST(22, executor_config, labels, .flags = OMIT_IF_ZERO),
    FIELD(23, executor_config, interruptible, .flags = OMIT_IF_ZERO),
    FIELD(24, executor_config, gpu_memory, .flags = OMIT_IF_ZERO),
};
SCHEMA(executor_config);

/* Nothing is required of either one of a client's two files. */
static const struct field client_config_fields[] = {
    LIST(1, client_config, replicas, .flags = OMIT_IF_ZERO),
    FIELD(2, client_config, identity, .flags = OMIT_IF_ZERO),
    FIELD(3, client_config, key, .flags = OMIT_IF_ZERO),
    FIELD(4, client_config, budget, .flags = OMIT_IF_ZERO),
    FIELD(5, client_config, pool, .flags = OMIT_IF_ZERO),
    FIELD(6, client_config, min_runtime, .flags = OMIT_IF_ZERO),
};
SCHEMA(client_config);

/* Gives a failed check the place of the key that it was about. */
static bool blame(const struct part *map, const char *key, struct error *error)
{
    error_wrap(error, "%s", key);
    return part_blame(part_under(map, key), error);
}

static const char *beside(const char *file, const char *path, struct arena *arena)
{
    if (*path == '/')
        return path;
    const char *slash = strrchr(file, '/');
    const char *joined =
        arena_printf(arena, "%.*s%s", slash ? (int)(slash - file + 1) : 0, file, path);
    char *directory = *joined == '/' ? NULL : getcwd(NULL, 0);
    if (directory)
        joined = arena_printf(arena, "%s/%s", directory, joined);
    free(directory);
    return joined;
}

static bool check_name(const char *name, struct error *error)
{
    if (strlen(name) > NAME_BYTES_MAX)
        return REFUSE(error, "this is over the limit of %d bytes", NAME_BYTES_MAX);
    return text_is_printable(name) || REFUSE(error, "this has a control character");
}

static bool check_address(const char *text, struct error *error)
{
    struct address address;
    return address_parse(text, &address, error);
}

static bool check_identity(const char *text, enum identity_kind kind, struct error *error)
{
    struct principal principal;
    return principal_parse(text, &principal, error) &&
           (principal.kind == kind ||
            REFUSE(error, "this must be a %s's identity, and is a %s's", identity_kind_labels[kind],
                   identity_kind_labels[principal.kind]));
}

static bool check_log_format(const struct part *root, const char *format, struct error *error)
{
    return !*format || label_find(log_format_labels, format) >= 0 ||
           PART_FAIL(part_under(root, "log_format"), error, "log_format: give text or json");
}

static bool check_replica_count(const struct part *list, struct error *error)
{
    return list->kind != PART_LIST || list->count <= CONFIG_REPLICAS_MAX ||
           PART_FAIL(list, error, "replicas: there are %zu, over the limit of %d", list->count,
                     CONFIG_REPLICAS_MAX);
}

static bool check_addresses(const struct part *root, struct error *error)
{
    const struct part *list = part_under(root, "replicas");
    if (list->kind == PART_SCALAR)
        return check_address(list->text, error) || blame(root, "replicas", error);
    for (const struct part *item = list->first; item && list != root; item = item->next)
        if (!check_address(item->text, error))
            return blame(item, "replicas", error);
    return check_replica_count(list, error);
}

static bool check_credential(const struct part *root, const char *identity, const char *key,
                             enum identity_kind kind, struct error *error)
{
    struct credential credential;
    struct stat status;
    if (!check_identity(identity, kind, error))
        return blame(root, "identity", error);
    if (!credential_parse(identity, key, &credential, error))
        return blame(root, "key", error);
    if (stat(root->path, &status) == 0 && status.st_mode & (S_IRGRP | S_IROTH))
        return REFUSE(error, "%s holds a key, and others can read it: run chmod 600 %s", root->path,
                      root->path);
    return true;
}

static bool check_replica(const struct part *part, const struct replica_config *replicas,
                          size_t index, struct error *error)
{
    const struct replica_config *replica = &replicas[index];
    if (replica->id < 1)
        return PART_FAIL(part_under(part, "id"), error, "id: this must be 1 or more");
    if (!check_name(replica->name, error))
        return blame(part, "name", error);
    if (!check_name(replica->site, error))
        return blame(part, "site", error);
    if (!check_address(replica->address, error))
        return blame(part, "address", error);
    for (const struct replica_config *other = replicas; other < replica; other++) {
        const char *same = other->id == replica->id                        ? "id"
                           : strcmp(other->name, replica->name) == 0       ? "name"
                           : strcmp(other->address, replica->address) == 0 ? "address"
                                                                           : NULL;
        if (same)
            return PART_FAIL(part_under(part, same), error, "replica %s already has this %s",
                             other->name, same);
    }
    return true;
}

static bool check_replicas(const struct part *root, const struct server_config *config,
                           struct error *error)
{
    const struct part *list = part_under(root, "replicas");
    const struct part *item = list->kind == PART_LIST ? list->first : list;
    if (!check_replica_count(list, error))
        return false;
    bool listed = false;
    for (size_t i = 0; i < config->n_replicas; i++, item = item->next) {
        if (!check_replica(item, config->replicas, i, error))
            return false;
        listed |= strcmp(config->replicas[i].name, config->name) == 0;
    }
    return listed || PART_FAIL(part_under(root, "name"), error,
                               "name: \"%s\" is not among the replicas", config->name);
}

static bool check_providers(const struct part *root, const struct server_config *config,
                            struct error *error)
{
    for (size_t i = 0; i < config->n_providers; i++)
        for (size_t j = 0; j < i; j++)
            if (strcmp(config->providers[i].name, config->providers[j].name) == 0)
                return PART_FAIL(part_under(root, "providers"), error,
                                 "providers: two are called %s", config->providers[i].name);
    return true;
}

bool server_config_load(const char *path, struct server_config *config, struct arena *arena,
                        struct error *error)
{
    *config = (struct server_config){0};
    const struct part *root = document_read(path, arena, error);
    if (!root || !binding_read(root, &server_config_schema, config, arena, error))
        return false;
    if (!check_name(config->cluster, error))
        return blame(root, "cluster", error);
    if (*config->listen && !check_address(config->listen, error))
        return blame(root, "listen", error);
    if (*config->administrator && !check_identity(config->administrator, IDENTITY_USER, error))
        return blame(root, "administrator", error);
    if (!*config->backup_directory && (config->backup_every_ms || config->backup_keep))
        return PART_FAIL(part_under(root, config->backup_keep ? "backup_keep" : "backup_every"),
                         error, "scheduled backups need a backup_directory");
    if (config->backup_every_ms && config->backup_every_ms < SECOND_MS)
        return PART_FAIL(part_under(root, "backup_every"), error, "backup_every: this is under 1s");
    if (*config->backup_directory)
        config->backup_directory = beside(path, config->backup_directory, arena);
    if (*config->http_certificate)
        config->http_certificate = beside(path, config->http_certificate, arena);
    if (*config->http_key)
        config->http_key = beside(path, config->http_key, arena);
    if (config->election_timeout_ms &&
        (config->election_timeout_ms < 20 || config->election_timeout_ms > 10 * MINUTE_MS))
        return PART_FAIL(part_under(root, "election_timeout"), error,
                         "election_timeout: this must be from 20ms to 10m");
    config->data = beside(path, config->data, arena);
    config->secret_file = beside(path, config->secret_file, arena);
    return check_log_format(root, config->log_format, error) &&
           check_providers(root, config, error) && check_replicas(root, config, error);
}

const struct replica_config *server_config_self(const struct server_config *config)
{
    const struct replica_config *self = config->replicas;
    while (strcmp(self->name, config->name) != 0)
        self++;
    return self;
}

bool executor_config_load(const char *path, struct executor_config *config, struct arena *arena,
                          struct error *error)
{
    *config = (struct executor_config){0};
    const struct part *root = document_read(path, arena, error);
    if (!root || !binding_read(root, &executor_config_schema, config, arena, error))
        return false;
    int64_t mib;
    if (*config->memory && !parse_memory(config->memory, &mib, error))
        return blame(root, "memory", error);
    if (*config->gpu_memory && !parse_memory(config->gpu_memory, &mib, error))
        return blame(root, "gpu_memory", error);
    if (config->gpus > NODE_GPUS_MAX)
        return PART_FAIL(part_under(root, "gpus"), error, "gpus: this is over the limit of %d",
                         NODE_GPUS_MAX);
    if (config->cpus > NODE_MILLI_CPUS_MAX / THOUSAND)
        return PART_FAIL(part_under(root, "cpus"), error,
                         "cpus: this is over the limit of %" PRId64,
                         NODE_MILLI_CPUS_MAX / THOUSAND);
    if (config->n_gpu_devices && (int64_t)config->n_gpu_devices < config->gpus)
        return PART_FAIL(part_under(root, "gpu_devices"), error,
                         "gpu_devices: give one for each of the %" PRId64 " GPUs", config->gpus);
    if (!labels_check(LABELS_OF(config, labels), false, error))
        return blame(root, "labels", error);
    config->path = beside("", path, arena);
    config->spool = beside(path, config->spool, arena);
    if (strchr(config->nvml_library, '/'))
        config->nvml_library = beside(path, config->nvml_library, arena);
    return check_log_format(root, config->log_format, error) && check_addresses(root, error) &&
           check_credential(root, config->identity, config->key, IDENTITY_NODE, error);
}

static bool read_client_file(const struct part *root, struct client_config *config,
                             struct arena *arena, struct error *error)
{
    int64_t ms;
    if (!root || !binding_read(root, &client_config_schema, config, arena, error))
        return false;
    if (*config->min_runtime && !parse_duration(config->min_runtime, &ms, error))
        return blame(root, "min_runtime", error);
    return check_addresses(root, error);
}

bool client_config_load(const char *path, const char *site_path, struct client_config *config,
                        struct arena *arena, struct error *error)
{
    *config = (struct client_config){.path = arena_copy_text(arena, path)};
    if (access(site_path, F_OK) == 0) {
        const struct part *site = document_read(site_path, arena, error);
        if (!read_client_file(site, config, arena, error))
            return false;
        if (*config->key)
            return PART_FAIL(part_under(site, "key"), error,
                             "the site-wide file may hold no key: move it to a user's own file");
    }
    const struct part *root = document_read(path, arena, error);
    if (!root && error->code == ERROR_NOT_FOUND)
        return FAIL(error, ERROR_NOT_FOUND,
                    "there is no client configuration at %s: set ALLOT_CONFIG to the client.yaml "
                    "from `allot user add` or `allot dev up`",
                    path);
    if (!read_client_file(root, config, arena, error))
        return false;
    const char *missing = !config->n_replicas  ? "replicas"
                          : !*config->identity ? "identity"
                          : !*config->key      ? "key"
                                               : NULL;
    if (missing)
        return PART_FAIL(part_under(root, missing), error, "\"%s\" is missing or empty", missing);
    return check_credential(root, config->identity, config->key, IDENTITY_USER, error);
}

const char *client_config_path(struct arena *arena)
{
    const char *path = getenv("ALLOT_CONFIG"), *base = getenv("XDG_CONFIG_HOME");
    const char *home = getenv("HOME");
    if (path && *path)
        return arena_copy_text(arena, path);
    if (base && *base)
        return arena_printf(arena, "%s/allot/client.yaml", base);
    return arena_printf(arena, "%s/.config/allot/client.yaml", home ? home : "~");
}

bool config_save(const char *path, const struct schema *schema, const void *config,
                 struct error *error)
{
    struct buffer text = {0};
    binding_write(&text, schema, config);
    bool ok = file_replace(path, buffer_bytes(&text), S_IRUSR | S_IWUSR, error);
    buffer_close(&text);
    return ok;
}
