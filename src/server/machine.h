/* The core joined to its records and to the log's bytes. */
#ifndef ALLOT_SERVER_MACHINE_H
#define ALLOT_SERVER_MACHINE_H

#include "core/apply.h"
#include "server/pulse.h"
#include "server/state_hash.h"

/* Zero is a machine that machine_restore has yet to fill. */
struct machine {
    struct state state;
    struct archive archive;
    struct records *records;
    int64_t index; /* Of the last entry applied since the restore. */
    struct buffer encoded;
    struct state_hash hash;
    struct pulse pulse;
    /* Optional, and forgotten by a restore. Runs after every so many changes of records. */
    void (*toiled)(struct machine *machine);
    size_t changes;
};

/* Hears how each command of an entry went: `error` is NULL if it was accepted. */
typedef void machine_observer(void *context, size_t position, const struct receipt *receipt,
                              const struct error *error);

/* Replaces the state with the one in the records, which are borrowed. */
bool machine_restore(struct machine *machine, struct records *records, struct error *error);
void machine_close(struct machine *machine);

/* Fails, with nothing applied, only on an entry that this version cannot read; the replica must
 * then stop, never skip it. Afterwards the state lists the entry's changes and summonses. */
bool machine_apply(struct machine *machine, int64_t index, struct bytes entry,
                   machine_observer *observer, void *context, struct error *error);

#endif
