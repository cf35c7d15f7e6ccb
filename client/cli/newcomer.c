#include "client/cli/newcomer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "client/cli/lab.h"
#include "client/cli/print.h"
#include "client/cli/siting.h"
#include "wire/address.h"
#include "wire/keyring.h"

enum { SECRET_FILE_BYTES_MAX = 4096 };

/* Undoes what loading a configuration does to a relative path. */
static const char *as_written(const char *path, const struct daemon *replica)
{
    size_t size = strlen(replica->directory);
    return strncmp(path, replica->directory, size) == 0 && path[size] == '/' ? path + size + 1
                                                                             : path;
}

/* The cluster has just accepted this client's key, which names the secret that it is under. */
static bool check_current(struct cli *cli, const char *path, const char *text)
{
    struct keyring keyring;
    struct principal own;
    bool ok = keyring_parse(text, &keyring, &cli->error) &&
              principal_parse(cli->config.identity, &own, &cli->error) &&
              (keyring_find(&keyring, own.secret) ||
               REFUSE(&cli->error, "is from before a rotation: copy a running replica's over it"));
    if (!ok)
        error_wrap(&cli->error, "the secret %s", path);
    explicit_bzero(&keyring, sizeof keyring);
    return ok;
}

static bool take_model(struct newcomer *newcomer, struct cli *cli, const struct daemon *replica)
{
    struct server_config *model = &newcomer->model;
    struct buffer secret = {0};
    bool ok = file_read(model->secret_file, SECRET_FILE_BYTES_MAX, &secret, &cli->error) &&
              check_current(cli, model->secret_file, buffer_text(&secret));
    model->data = *as_written(model->data, replica) == '/' ? model->data : "data";
    model->backup_directory = as_written(model->backup_directory, replica);
    model->http_certificate = as_written(model->http_certificate, replica);
    model->http_key = as_written(model->http_key, replica);
    model->secret_file = as_written(model->secret_file, replica);
    if (ok && !strchr(model->secret_file, '/')) {
        model->secret_file = "secret";
        newcomer->secret =
            (struct bytes){arena_copy(&cli->arena, secret.data, secret.size), secret.size};
    }
    buffer_close(&secret);
    return ok;
}

bool newcomer_prepare(struct newcomer *newcomer, struct cli *cli, const char *directory,
                      const char *cluster, const char *name)
{
    if (!directory)
        return true;
    char *absolute = realpath(directory, NULL);
    struct lab lab = {.directory = arena_copy_text(&cli->arena, absolute ? absolute : directory),
                      .arena = &cli->arena};
    free(absolute);
    newcomer->directory = lab.directory;
    lab_scan(&lab);
    struct server_config there;
    const char *folder = arena_printf(&cli->arena, "%s/%s", lab.directory, name);
    if (access(folder, F_OK) == 0 &&
        (!server_config_load(arena_printf(&cli->arena, "%s/server.yaml", folder), &there,
                             &cli->arena, &cli->error) ||
         strcmp(there.cluster, cluster) != 0))
        return REFUSE(&cli->error, "%s exists, and is not the folder of a replica of %s", folder,
                      cluster);
    /* A replacement takes after its predecessor. */
    bool has_predecessor = false;
    for (size_t i = 0; i < lab.n_replicas; i++)
        has_predecessor |= strcmp(lab.daemons[i].directory, folder) == 0;
    for (const struct daemon *replica = lab.daemons; replica < lab.daemons + lab.n_replicas;
         replica++)
        if ((!has_predecessor || strcmp(replica->directory, folder) == 0) &&
            server_config_load(replica->config, &newcomer->model, &cli->arena, &cli->error) &&
            strcmp(newcomer->model.cluster, cluster) == 0)
            return take_model(newcomer, cli, replica) &&
                   (access(lab.directory, W_OK) == 0 ||
                    REFUSE(&cli->error, "cannot write in %s", directory));
    return REFUSE(&cli->error,
                  "%s holds no replica of %s: give the --dir of `cluster init` or `dev up`, or "
                  "none to print the configuration",
                  directory, cluster);
}

size_t newcomer_list_final(struct cli *cli, const struct cluster_view *view,
                           struct replica_config **replicas)
{
    size_t count = 0;
    *replicas = ARENA_NEW(&cli->arena, struct replica_config, view->n_replicas + 1);
    for (const struct replica_view *replica = view->replicas;
         replica < view->replicas + view->n_replicas; replica++)
        if (strcmp(replica->stage, "leaving") != 0)
            (*replicas)[count++] = (struct replica_config){replica->id, replica->name,
                                                           replica->address, replica->site};
    return count;
}

static bool is_same_host(const char *one, const char *other)
{
    struct address first, second;
    return address_parse(one, &first, &(struct error){0}) &&
           address_parse(other, &second, &(struct error){0}) &&
           strcmp(first.host, second.host) == 0;
}

/* An address, a certificate and a URL that is not a proxy's belong to one machine, and so pass only
 * to a replacement there. With none, it serves on loopback. */
static void inherit_http(struct server_config *config, const struct server_config *model)
{
    if (!model->name)
        return;
    struct address bound = {0};
    (void)address_parse(model->http, &bound, &(struct error){0});
    bool is_neighbour =
        is_same_host(server_config_self(model)->address, server_config_self(config)->address);
    bool binds_any = strcmp(bound.host, "0.0.0.0") == 0 || strcmp(bound.host, "::") == 0;
    config->http_timeout_ms = model->http_timeout_ms;
    if (strcmp(model->http, "off") == 0 ||
        (is_neighbour && strcmp(model->name, config->name) == 0) ||
        (!is_neighbour && binds_any && model->http_behind_proxy && !*model->http_certificate)) {
        config->http = model->http;
        config->http_url = model->http_url;
        config->http_certificate = model->http_certificate;
        config->http_key = model->http_key;
        config->http_behind_proxy = model->http_behind_proxy;
    } else if (*model->http_certificate || model->http_behind_proxy) {
        print_note(
            "%s will serve HTTP only on loopback, since the settings of %s would not fit it: "
            "give it `http`, and a certificate or a proxy",
            config->name, model->name);
    }
}

static bool write_folder(const struct newcomer *newcomer, struct cli *cli,
                         struct server_config config)
{
    struct arena *arena = &cli->arena;
    const char *folder = arena_printf(arena, "%s/%s", newcomer->directory, config.name);
    const char *path = arena_printf(arena, "%s/server.yaml", folder);
    struct server_config there;
    /* The request was a retry, and the replica may be running already. */
    bool is_written = server_config_load(path, &there, arena, &cli->error) &&
                      server_config_self(&there)->id == server_config_self(&config)->id;
    /* Its predecessor's data is the operator's to delete. */
    if (*config.data != '/' && access(arena_printf(arena, "%s/%s", folder, config.data), F_OK) == 0)
        config.data =
            arena_printf(arena, "%s-%" PRId64, config.data, server_config_self(&config)->id);
    if (!is_written &&
        !siting_write(newcomer->directory, &config, newcomer->secret, arena, &cli->error)) {
        error_wrap(&cli->error,
                   "%s is joining, and `allot cluster replace %s` gives a configuration again",
                   config.name, config.name);
        return false;
    }
    print_note("start %s on its machine, with an empty data directory: allot-server --config %s",
               config.name, siting_word(path, arena));
    return true;
}

bool newcomer_deliver(const struct newcomer *newcomer, struct cli *cli,
                      const struct cluster_view *view, int64_t id)
{
    const struct server_config *model = &newcomer->model;
    struct replica_config *replicas;
    size_t count = newcomer_list_final(cli, view, &replicas);
    const struct replica_config *self = replicas;
    while (self < replicas + count && self->id != id)
        self++;
    if (self == replicas + count)
        return REFUSE(&cli->error, "that replica has been removed since it was added");
    struct server_config config = {
        .cluster = view->cluster,
        .name = self->name,
        .data = newcomer->data ? newcomer->data
                : model->data  ? model->data
                               : siting_data(replicas, count, self),
        .secret_file = model->secret_file ? model->secret_file : "secret",
        .replicas = replicas,
        .n_replicas = count,
        .election_timeout_ms = model->election_timeout_ms,
        .checkpoint_entries = model->checkpoint_entries,
        .trailing_entries = model->trailing_entries,
        .log_format = model->log_format,
        .join = true,
        .backup_directory = model->backup_directory,
        .backup_every_ms = model->backup_every_ms,
        .backup_keep = model->backup_keep,
        .providers = model->providers,
        .n_providers = model->n_providers,
    };
    inherit_http(&config, model);
    if (newcomer->directory && !write_folder(newcomer, cli, config))
        return false;
    if (!newcomer->directory) {
        print_config(&server_config_schema, &config);
        print_note("save this as server.yaml on the machine of %s, copy the file `secret` from "
                   "another replica "
                   "beside it, and start it with an empty data directory",
                   self->name);
    }
    print_note("it votes once it has caught up, which `allot cluster wait` waits for");
    return true;
}
