/* Submits a Slurm script as sbatch would: its #SBATCH lines become flags of `allot submit`, and its
 * job gets the stand-ins. docs/slurm.md has the mapping. */
#ifndef ALLOT_SLURM_SBATCH_H
#define ALLOT_SLURM_SBATCH_H

#include "client/draft.h"
#include "slurm/options.h"
#include "wire/messages.h"

/* Fill in the first members, and zero the rest. */
struct sbatch {
    struct arena *arena;
    struct error *error;
    const struct client_config *config;
    /* Asks the cluster. On failure it fills in `error`. */
    bool (*read)(void *context, int64_t kind, const struct schema *schema, const void *query,
                 const struct schema *reply_schema, void *reply);
    void *context;

    bool found;                   /* The script has #SBATCH lines. */
    struct slurm_options options; /* Its warnings are for the caller to show. */

    /* Private. */
    const struct draft *given;
    struct draft directives;
    struct words variables;
    int64_t truncation;
};

/* Reads the draft's script, without asking the cluster. */
bool sbatch_read(struct sbatch *sbatch, const struct draft *draft);

/* If that found directives, gives the draft what they say and it does not already. */
bool sbatch_translate(struct sbatch *sbatch, struct draft *draft);

/* Completes the request that draft_finish made of that draft. Any other loses only what it would
 * have inherited from a Slurm script's job that it is submitted from. */
void sbatch_finish(struct sbatch *sbatch, const struct draft *draft, struct submit *submit);

/* For the parts of the translation. `blamed` is where an error points. */

bool sbatch_set(struct sbatch *sbatch, const char *flag, const char *value,
                enum slurm_option blamed);
void sbatch_export(struct sbatch *sbatch, const char *name, const char *value);

bool sbatch_translate_shape(struct sbatch *sbatch);
bool sbatch_translate_account(struct sbatch *sbatch);
bool sbatch_translate_dependency(struct sbatch *sbatch);
bool sbatch_translate_times(struct sbatch *sbatch);

#endif
