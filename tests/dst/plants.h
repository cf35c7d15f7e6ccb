/* Bugs that can be planted, to show that the checks catch them. The linker's --wrap puts them
 * between the product's files, so the product holds no trace of them. */
#ifndef ALLOT_DST_PLANTS_H
#define ALLOT_DST_PLANTS_H

#include "tests/support/memory_disk.h"

enum plant {
    PLANT_NONE,
    /* Each of these removes one of raft/guards.c's guards. */
    PLANT_STALE_TAIL,
    PLANT_OLD_TERM_COMMIT,
    PLANT_HIDDEN_TERM,
    PLANT_ENDLESS_LOYALTY,
    PLANT_RAW_REJECTIONS,

    PLANT_NO_SYNC,          /* A crash loses entries that the disk had called durable. */
    PLANT_EARLY_ACK,        /* A weight is acknowledged before it is in the log. */
    PLANT_STALE_READ,       /* A read waits for no entry. */
    PLANT_NO_DEDUPE,        /* A submission's request id is not looked up. */
    PLANT_EARLY_PREEMPT,    /* A protection is a tenth too short. */
    PLANT_OVERCHARGE,       /* An attempt that ends is charged a millisecond more. */
    PLANT_SHARED_GPU,       /* Every assignment names a node's first GPUs. */
    PLANT_UNNOTICED_REBOOT, /* An executor that has lost its records launches what it is given. */
    PLANT_LEDGER_GAP,       /* Usage starts a millisecond late. */
    PLANT_BAD_RESTORE,      /* A restart does not quite load what was stored. */
    PLANT_SLEEPY_POLICY,    /* A node that reconnects does not wake the policy. */
};

extern const char *const plant_labels[];
extern enum plant plant;

void plant_lose_durable_entries(struct memory_disk *disk);

/* CMakeLists.txt finds each use, and has the linker send each call to the wrapper. */
#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name

#endif
