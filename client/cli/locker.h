/* What this machine keeps of a named shell, in a folder that only the user can read: the request
 * that starts it, and a copy of each parcel of its state. A parcel is an archive that only the
 * shell's node unpacks. None of this is sent to the cluster's log. */
#ifndef ALLOT_CLI_LOCKER_H
#define ALLOT_CLI_LOCKER_H

#include "client/cli/cli.h"

/* What is saved at each prompt, and the files of the user's hooks. */
enum parcel { PARCEL_PROMPT, PARCEL_FILES, PARCELS };
extern const char *const parcel_labels[];

enum { PARCEL_BYTES_MAX = 16 << 20 }; /* As in kept/courier.sh. */
#define PARCEL_STAMP_MAX INT64_C(999999999999999999)

struct locker {
    struct cli *cli;
    const char *name, *user;
    const char *key; /* CLUSTER/USER/NAME: its folder's place here and on the nodes. */
    const char *path;
};

struct recipe {
    struct submit submit; /* As the user gave it. */
    const char *pool;     /* Where that first ran. */
};

/* A name is part of a path, and must not pass for a job's id. */
bool locker_check_name(const char *name, struct error *error);

/* Creates nothing. */
bool locker_find(struct locker *locker, struct cli *cli, const char *name);

/* Returns a descriptor that keeps other clients waiting until it is closed, or -1 with the error.
 */
int locker_lock(const struct locker *locker);

/* A missing one is ERROR_NOT_FOUND. */
bool locker_read_recipe(const struct locker *locker, struct recipe *recipe);
bool locker_write_recipe(const struct locker *locker, const struct recipe *recipe);

/* It rises with every save; 0 if there is no copy. */
int64_t locker_stamp(const struct locker *locker, enum parcel parcel);

/* `out` is empty, and gets the archive. */
bool locker_read_parcel(const struct locker *locker, enum parcel parcel, struct buffer *out);
bool locker_write_parcel(const struct locker *locker, enum parcel parcel, int64_t stamp,
                         struct bytes archive);

void locker_empty(const struct locker *locker);

#endif
