/* What the `allot dev` commands share. */
#ifndef ALLOT_CLI_DEV_H
#define ALLOT_CLI_DEV_H

#include "client/cli/cli.h"
#include "client/cli/lab.h"

struct dev_options {
    const char *directory;
    struct amount replicas, nodes, gpus, election_timeout_ms, checkpoint_entries, trailing_entries;
    struct words labels;
    struct amount rack_size;
    struct amount gpu_memory_mib;
};

struct dev {
    struct cli *cli;
    const struct dev_options *options;
    struct lab lab;
    int64_t deadline_ms;
    size_t n_watched; /* The daemons that should be running by now. */
    bool is_new;
};

bool dev_init(struct dev *dev, struct cli *cli, bool create);

/* Reads the cluster's own client.yaml into the run's `config`. */
bool dev_load_client(struct dev *dev);

/* Asks one replica for its own role. Both results are set even if it does not answer. */
bool dev_ask_role(struct dev *dev, const struct daemon *replica, int64_t deadline_ms,
                  const char **address, const char **role, const char **http);

bool dev_up(struct cli *cli);

#endif
