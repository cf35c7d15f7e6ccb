#include "client/cli/lab.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/system.h"
#include "client/cli/ports.h"
#include "wire/keys.h"

enum { CPUS_PER_GPU = 8, GIB_PER_GPU = 64, LOCK_RETRY_MS = 10 };

/* Jobs that run as other users must be able to reach their spool. The keys' files are private. */
enum { DIRECTORY_MODE = 0755 };

static const char *const sites[] = {"east", "west", "north"};

static const char *inside(const struct lab *lab, const char *name)
{
    return arena_printf(lab->arena, "%s/%s", lab->directory, name);
}

static const char *numbered(const struct lab *lab, char letter, size_t index)
{
    return arena_printf(lab->arena, "%c%zu", letter, index + 1);
}

bool lab_init(struct lab *lab, const char *directory, bool create, struct arena *arena,
              struct error *error)
{
    if (create && !directory_make_passable(directory, DIRECTORY_MODE, error))
        return false;
    char *absolute = realpath(directory, NULL);
    *lab = (struct lab){.directory = arena_copy_text(arena, absolute ? absolute : directory),
                        .arena = arena};
    free(absolute);
    lab->client_path = inside(lab, "client.yaml");
    return create || access(inside(lab, "r1"), F_OK) == 0 ||
           access(inside(lab, "secret"), F_OK) == 0 ||
           FAIL(error, ERROR_NOT_FOUND, "%s holds no cluster: `allot dev up --dir %s` makes one",
                directory, directory);
}

bool lab_lock(const struct lab *lab, int64_t deadline_ms, struct error *error)
{
    int directory = open(lab->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (directory < 0 || flock(directory, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return FAIL(error, ERROR_SYSTEM, "cannot lock %s: %s", lab->directory, strerror(errno));
        if (monotonic_ms() >= deadline_ms)
            return FAIL(error, ERROR_UNAVAILABLE, "another `allot dev` is still at work on %s",
                        lab->directory);
        poll(NULL, 0, LOCK_RETRY_MS);
    }
    return true;
}

bool lab_is_removed(const struct lab *lab, const struct daemon *replica)
{
    struct server_config config;
    return server_config_load(replica->config, &config, lab->arena, &(struct error){0}) &&
           access(arena_printf(lab->arena, "%s/" REMOVED_MARK, config.data), F_OK) == 0;
}

static void scan_replicas(struct lab *lab, struct dirent *const *entries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct daemon *replica = &lab->daemons[lab->n_replicas];
        const char *name = arena_copy_text(lab->arena, entries[i]->d_name);
        if (*name == '.' ||
            access(arena_printf(lab->arena, "%s/server.yaml", inside(lab, name)), F_OK) != 0)
            continue;
        daemon_init(replica, lab->directory, name, "server", lab->arena);
        lab->n_replicas += daemon_state(replica) != DAEMON_GONE || !lab_is_removed(lab, replica);
    }
}

void lab_scan(struct lab *lab)
{
    struct dirent **entries = NULL;
    size_t count = (size_t)max_i64(scandir(lab->directory, &entries, NULL, versionsort), 0);
    lab->daemons = ARENA_NEW(lab->arena, struct daemon, count + LAB_NODES_MAX);
    lab->n_replicas = lab->n_nodes = 0;
    scan_replicas(lab, entries, count);
    while (count)
        free(entries[--count]);
    free(entries);
    for (size_t i = 0; i < LAB_NODES_MAX; i++) {
        const char *name = numbered(lab, 'n', i), *folder = inside(lab, name);
        if (access(folder, F_OK) == 0 &&
            access(arena_printf(lab->arena, "%s/server.yaml", folder), F_OK) != 0)
            daemon_init(&lab->daemons[lab->n_replicas + lab->n_nodes++], lab->directory, name,
                        "executor", lab->arena);
    }
}

static bool write_replicas(struct lab *lab, struct server_config config, struct error *error)
{
    for (size_t i = 0; i < config.n_replicas; i++) {
        int port;
        if (!port_reserve(&port, error))
            return false;
        config.http = arena_printf(lab->arena, "127.0.0.1:%d", port);
        config.name = config.replicas[i].name;
        const char *directory = inside(lab, config.name);
        if (!directory_make(directory, DIRECTORY_MODE, error) ||
            !config_save(arena_printf(lab->arena, "%s/server.yaml", directory),
                         &server_config_schema, &config, error))
            return false;
    }
    return true;
}

/* In a container a user often has no name, and an executor takes the number as well. */
const char *own_unix_user(struct arena *arena)
{
    const struct passwd *account = getpwuid(geteuid());
    return account ? arena_copy_text(arena, account->pw_name)
                   : arena_printf(arena, "%u", geteuid());
}

bool lab_create(struct lab *lab, size_t replicas, struct server_config tuning, struct error *error)
{
    if (access(inside(lab, "r1/data"), F_OK) == 0)
        return REFUSE(error,
                      "%s holds a cluster but no client.yaml: restore that file, or remove "
                      "the directory to start afresh",
                      lab->directory);
    struct replica_config members[LAB_REPLICAS_MAX];
    const char *addresses[LAB_REPLICAS_MAX];
    for (size_t i = 0; i < replicas; i++) {
        int port;
        if (!port_reserve(&port, error))
            return false;
        addresses[i] = arena_printf(lab->arena, "127.0.0.1:%d", port);
        members[i] = (struct replica_config){(int64_t)i + 1, numbered(lab, 'r', i), addresses[i],
                                             sites[i % COUNT_OF(sites)]};
    }

    struct digest secret;
    const char *secret_path = inside(lab, "secret");
    if (!(access(secret_path, F_OK) == 0 ? secret_read : secret_create)(secret_path, &secret,
                                                                        error))
        return false;
    struct principal administrator = {IDENTITY_USER, "admin", .nonce = random_id()};
    struct principal_text identity = principal_format(&administrator);
    struct credential credential = credential_derive(&secret, &administrator);
    char key[DIGEST_HEX_SIZE];
    hex_encode(credential.key.bytes, DIGEST_BYTES, key);

    struct server_config server = tuning;
    server.cluster = arena_printf(lab->arena, "dev-%08" PRIx32, (uint32_t)random_id());
    server.data = "data";
    server.secret_file = "../secret";
    server.replicas = members;
    server.n_replicas = replicas;
    server.administrator = identity.text;
    server.administrator_unix_user = own_unix_user(lab->arena);
    struct client_config client = {
        .replicas = addresses, .n_replicas = replicas, .identity = identity.text, .key = key};
    return write_replicas(lab, server, error) &&
           config_save(lab->client_path, &client_config_schema, &client, error);
}

bool lab_make_nodes(struct lab *lab, size_t nodes, struct error *error)
{
    for (size_t i = 0; i < nodes; i++)
        if (!directory_make_passable(inside(lab, numbered(lab, 'n', i)), DIRECTORY_MODE, error))
            return false;
    return true;
}

bool lab_write_node(const struct lab *lab, const struct daemon *node,
                    const struct client_config *client, const char *identity, const char *key,
                    int64_t gpus, int64_t gpu_memory_mib, struct words labels, struct error *error)
{
    struct executor_config config = {
        .replicas = client->replicas,
        .n_replicas = client->n_replicas,
        .identity = identity,
        .key = key,
        .spool = "spool",
        .host = "127.0.0.1",
        .gpus = gpus,
        .cpus = CPUS_PER_GPU * max_i64(gpus, 1),
        .memory = arena_printf(lab->arena, "%" PRId64 "G", GIB_PER_GPU * max_i64(gpus, 1)),
        .labels = labels.items,
        .n_labels = labels.count,
        .allow_root = true,
        .pretend_gpus = true,
        .gpu_memory = gpus ? arena_printf(lab->arena, "%" PRId64 "M", gpu_memory_mib) : "",
    };
    return config_save(node->config, &executor_config_schema, &config, error);
}
