/* The executor's directory.
 *
 *   lock                    held by the one executor that uses it
 *   spool                   the format, and the boot in which launches were last allowed
 *   owner                   the node that it belongs to
 *   epoch                   the last restore that it has heard of: epoch.h
 *   journal, journal.old    the attempts that it has released: journal.h
 *   live/JOB.ATTEMPT.KIND   the files of an attempt that has not been released
 *   output/JOB.ATTEMPT.N    its output, which outlasts them
 *
 * Only the first few are synced. The rest has to survive a process, for which the page cache is
 * enough: whatever empties that has ended the jobs too, and shows as `rebooted`. */
#ifndef ALLOT_EXECUTOR_SPOOL_H
#define ALLOT_EXECUTOR_SPOOL_H

#include "base/error.h"

enum { SPOOL_FORMAT = 1, SPOOL_ROOT_BYTES_MAX = 3968 };

struct attempt_id {
    int64_t job, attempt;
};

/* For printf: `"cannot launch " ATTEMPT_FORMAT, ATTEMPT_ARGUMENTS(id)`. */
#define ATTEMPT_FORMAT "job %" PRId64 " attempt %" PRId64
#define ATTEMPT_ARGUMENTS(id) (id).job, (id).attempt

static inline bool attempt_id_equal(struct attempt_id a, struct attempt_id b)
{
    return a.job == b.job && a.attempt == b.attempt;
}

struct spool {
    char *root; /* Absolute. */
    int lock;
    int64_t boot; /* Tells this boot of the machine from the others. */
    /* The records of the last launches before a reboot may be missing, so an attempt that has none
     * may have run all the same. Cleared by spool_confirm_boot. */
    bool rebooted;
};

/* Creates what is missing and takes the lock. Refuses a spool that is in use, that others could
 * write to, or whose format is newer. */
bool spool_open(struct spool *spool, const char *path, struct error *error);
/* Tells this spool, in this boot, from any other. */
int64_t spool_instance(const struct spool *spool);

void spool_close(struct spool *spool);

/* Call once every attempt that was assigned before the reboot has a record. */
bool spool_confirm_boot(struct spool *spool, struct error *error);

enum live_file { LIVE_SOCKET, LIVE_STOP, LIVE_SCRIPT, LIVE_CGROUPS, LIVE_KIT, LIVE_RECORD };

struct spool_path {
    char text[SPOOL_ROOT_BYTES_MAX + 128];
};

struct spool_path spool_live_path(const char *root, struct attempt_id id, enum live_file file);
struct spool_path spool_output_path(const char *root, struct attempt_id id, int slot);

typedef VECTOR(struct attempt_id) attempt_ids;

/* These add the attempts that have a record, or output, in no order. */
bool spool_list_live(const char *root, attempt_ids *ids, struct error *error);
bool spool_list_output(const char *root, attempt_ids *ids, struct error *error);

/* Removes an attempt's live files. */
void spool_forget(const char *root, struct attempt_id id);

#endif
