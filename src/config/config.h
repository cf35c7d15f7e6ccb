/* The three configuration files. Each is YAML that mirrors its struct; a path in one is relative to
 * the file. Loading checks everything that can be checked without the network, and an error gives
 * the file, line and column, with the nearest key for an unknown one. Absent text is "". */
#ifndef ALLOT_CONFIG_CONFIG_H
#define ALLOT_CONFIG_CONFIG_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/schema.h"

enum { CONFIG_REPLICAS_MAX = 16 };

#define REMOVED_MARK "removed" /* A file in the data directory of a replica that was. */
#define SITE_CONFIG_PATH "/etc/allot/client.yaml"

struct replica_config {
    int64_t id;
    const char *name, *address, *site;
};

/* Two lines of shell, which rent nodes and give them back. */
struct provider_config {
    const char *name, *grow, *shrink;
};

struct server_config {
    const char *cluster; /* A name that no other cluster has. */
    const char *name;    /* Which of the replicas this is. */
    const char *data;    /* Its directory. */
    const char *secret_file;
    const char *listen; /* If not its own address. */
    const struct replica_config *replicas;
    size_t n_replicas;
    /* The identity that a new cluster starts with, and the Unix user that its jobs run as. */
    const char *administrator, *administrator_unix_user;
    int64_t election_timeout_ms, checkpoint_entries, trailing_entries; /* 0 is the default. */
    const char *log_format;
    bool join;                    /* It joins a cluster that exists, and founds none. */
    const char *backup_directory; /* For scheduled backups; "" for none. */
    int64_t backup_every_ms, backup_keep;
    /* These are in docs/http.md, and http/endpoint.h checks them. */
    const char *http; /* Where to listen, or "off". */
    const char *http_url, *http_certificate, *http_key;
    bool http_behind_proxy;
    int64_t http_timeout_ms;
    const struct provider_config *providers;
    size_t n_providers;
};

struct executor_config {
    const char **replicas; /* Addresses. */
    size_t n_replicas;
    const char *identity, *key;
    const char *spool; /* Its directory. */
    const char *host;  /* Where other nodes reach it, if not its host name. */
    int64_t gpus;
    int64_t cpus;       /* 0 is the machine's. */
    const char *memory; /* Such as 512G; "" is the machine's. */
    bool allow_root;    /* Jobs may run as root. */
    const char *log_format;
    const char *cgroup; /* "auto" or "", "none", or the path of one that is delegated to it. */
    const char **gpu_devices; /* The device node of each GPU, by number. */
    size_t n_gpu_devices;
    int64_t kill_timeout_ms; /* For killed processes to go, or the node drains. 0 is the default. */
    /* These are in docs/nodes.md. A time of 0 is the default. */
    bool pretend_gpus; /* NVML is not asked. */
    const char *nvml_library;
    const int64_t *fatal_xids;
    size_t n_fatal_xids;
    const char *health_command, *repair_command;
    int64_t health_interval_ms, health_timeout_ms, repair_timeout_ms;
    const char *path;    /* Of the file itself. */
    const char **labels; /* Each "KEY=VALUE". */
    size_t n_labels;
    bool interruptible;     /* It takes only unallocated work. */
    const char *gpu_memory; /* Of each GPU, if NVML does not say; such as 80G. */
};

struct client_config {
    const char **replicas;
    size_t n_replicas;
    const char *identity, *key;
    /* Defaults for the flags of the same names. */
    const char *budget, *pool, *min_runtime;
    /* Not in the file: where that is, and the age of `replicas` if they were learnt instead. */
    const char *path;
    int64_t replicas_ms;
};

extern const struct schema server_config_schema, executor_config_schema, client_config_schema;

bool server_config_load(const char *path, struct server_config *config, struct arena *arena,
                        struct error *error);
/* Of a configuration that has been loaded: its own entry among the replicas. */
const struct replica_config *server_config_self(const struct server_config *config);

bool executor_config_load(const char *path, struct executor_config *config, struct arena *arena,
                          struct error *error);

/* Reads `path` over `site_path`, which may be missing and may hold no key. */
bool client_config_load(const char *path, const char *site_path, struct client_config *config,
                        struct arena *arena, struct error *error);

/* $ALLOT_CONFIG, or else allot/client.yaml under $XDG_CONFIG_HOME or ~/.config. */
const char *client_config_path(struct arena *arena);

/* Writes any of the three, for only its owner to read. config/binding.h gives just the text. */
bool config_save(const char *path, const struct schema *schema, const void *config,
                 struct error *error);

#endif
