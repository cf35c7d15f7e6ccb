/* A job as its submitter describes it, and the defaults that turn that into a request. */
#ifndef ALLOT_CLIENT_DRAFT_H
#define ALLOT_CLIENT_DRAFT_H

#include "client/option.h"
#include "config/config.h"
#include "wire/views.h"

enum { EXIT_UNFINISHED = 125 };

/* Zero is an empty draft. */
struct draft {
    const char *name, *budget, *pool, *directory;
    struct amount milli_gpus, nodes, milli_gpus_per_node, milli_cpus, memory_mib;
    struct amount min_runtime_ms, grace_ms, time_limit_ms, priority;
    bool no_resume, clean_environment;
    struct words environment, after;
    struct amount retries;
    bool held, exclusive, all_memory, singleton;
    const char *array, *signal, *launcher;
    const char *on_lost, *reservation;
    const char *output, *error;
    struct words require;
    const char *within;
    const char *begin, *start_by;
    struct amount gpu_memory_mib;
    const char *placement;

    /* Not options. */
    const char *other_gpus; /* The rest of --gpus 8,4,2. */
    struct words arguments;
    const char *script_path;
    struct bytes script;
    struct amount fallback_min_runtime_ms;
    struct amount umask; /* If not given, the process's is read. */
};

extern const struct option_row draft_options[];

/* Takes from a script's directives what the draft does not already say. */
void draft_merge(struct draft *draft, struct draft directives, struct arena *arena);

/* The flags that need no default and no parsing, as they were given. */
struct submit draft_terms(const struct draft *draft);

/* Reads the value of --placement, which is NULL if it was not given. */
bool read_placement(const char *text, int64_t *placement, struct error *error);

/* Fills in the submission's GPUs and nodes, and any other sizes. */
bool draft_shape(const struct draft *draft, struct submit *submit, struct arena *arena,
                 struct error *error);

/* Fills in its --begin and --start-by. */
bool draft_times(const struct draft *draft, struct submit *submit, struct error *error);

/* Reads the process's directory and environment. The result borrows from the draft, the
 * configuration and the arena. What is missing or contradictory is ERROR_USAGE. */
bool draft_finish(const struct draft *draft, const struct client_config *config,
                  struct submit *submit, struct arena *arena, struct error *error);

/* What `allot wait` exits with for a job that has ended. */
int job_exit_status(const struct job_view *job);

#endif
