/* The directory of a development cluster:
 *
 *   client.yaml  secret  r1/{server.yaml,server.log,pid,data}  n1/{executor.yaml,...,spool}
 *
 * A node exists if its directory does, and a replica, of any name, if its server.yaml does. Once
 * client.yaml is there, `allot dev` never writes a configuration file again. */
#ifndef ALLOT_CLI_LAB_H
#define ALLOT_CLI_LAB_H

#include "client/cli/daemon.h"
#include "client/option.h"
#include "config/config.h"

enum { LAB_REPLICAS_MAX = 7, LAB_NODES_MAX = 256 };

struct lab {
    const char *directory, *client_path; /* Absolute. */
    struct daemon *daemons;              /* The replicas, and then the nodes. */
    size_t n_replicas, n_nodes;
    struct arena *arena;
};

/* With `create`, makes the directory if need be; otherwise it must hold a cluster. */
bool lab_init(struct lab *lab, const char *directory, bool create, struct arena *arena,
              struct error *error);

/* Waits for any other command that is changing the cluster, and holds it until the process ends. */
bool lab_lock(const struct lab *lab, int64_t deadline_ms, struct error *error);

/* Finds the daemons, as they are now, less the replicas that were removed and have stopped. */
void lab_scan(struct lab *lab);
bool lab_is_removed(const struct lab *lab, const struct daemon *replica);

const char *own_unix_user(struct arena *arena);

/* Writes the secret and the replicas' configurations, and client.yaml last. `tuning` gives the
 * replicas' optional settings. Their ports stay reserved until the process ends. */
bool lab_create(struct lab *lab, size_t replicas, struct server_config tuning, struct error *error);

/* Makes the directories of nodes 1 to `nodes`. */
bool lab_make_nodes(struct lab *lab, size_t nodes, struct error *error);

bool lab_write_node(const struct lab *lab, const struct daemon *node,
                    const struct client_config *client, const char *identity, const char *key,
                    int64_t gpus, int64_t gpu_memory_mib, struct words labels, struct error *error);

#endif
