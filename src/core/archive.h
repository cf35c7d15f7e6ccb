/* The records behind the state: a copy of everything live, and the only home of what is not (ended
 * jobs, the ledger, what to run, request ids). The core sees them through this interface, which
 * must behave as a plain map. */
#ifndef ALLOT_CORE_ARCHIVE_H
#define ALLOT_CORE_ARCHIVE_H

#include "base/arena.h"
#include "core/commands.h"

/* A key's first byte. Ids follow as 8 big-endian bytes, so that records sort by them. */
enum record_kind {
    /* Live, and loaded in this order. */
    RECORD_CLUSTER = 1,  /* cluster */
    RECORD_POOL = 2,     /* id: pool */
    RECORD_BUDGET = 3,   /* id: budget */
    RECORD_IDENTITY = 4, /* id: identity */
    RECORD_NODE = 5,     /* id: node */
    RECORD_ACCOUNT = 6,  /* pool, budget, user: account */
    RECORD_BOOKING = 7,  /* id: booking */
    RECORD_JOB = 8,      /* id: job */
    RECORD_LIVE_END = 64,

    RECORD_ENDED_JOB = 64,    /* id: job */
    RECORD_ATTEMPT = 65,      /* job, number: attempt, once it has ended */
    RECORD_RECIPE = 66,       /* job, or the first of its array: recipe */
    RECORD_BLOB = 67,         /* SHA-256: blob */
    RECORD_BLOB_USERS = 68,   /* SHA-256: counter */
    RECORD_JOB_LINE = 69,     /* place in the line: ticket */
    RECORD_REQUEST = 70,      /* identity, request id: remembered */
    RECORD_REQUEST_LINE = 71, /* identity, place in the line: request_bundle */
    RECORD_LEDGER = 72,       /* seq: blob, the line without its newline */
    RECORD_ARRAY = 73,        /* first job: counter of its jobs that have not expired */
    RECORD_WALLET = 78,       /* identity: wallet */
    RECORD_STAY = 79,         /* node, INT64_MAX less its end, job, attempt: stay */
    RECORD_DRILL = 80,        /* 0: drill */
    RECORD_SEATS = 90,        /* seats */
    RECORD_RECOVERY = 95,     /* 0: recovery, of the last restore */

    /* Like the ledger, these never expire. */
    RECORD_CHARGE = 96, /* job, attempt above 1: charge; for attempt 0, a counter of the last */
    RECORD_LEDGER_HOUR = 97,    /* hour, block of lines: an empty counter */
    RECORD_USAGE_DAY = 98,      /* day, pool, budget, user: blob, a packed tally */
    RECORD_LEVEL_DAY = 99,      /* day, pool, budget, 0: the same */
    RECORD_METER = 100,         /* pool, budget: meter */
    RECORD_WEIGHT = 101,        /* pool, time, budget: weighing */
    RECORD_WAITS = 102,         /* day, pool, budget, number: wait_chunk */
    RECORD_TOTALS = 103,        /* pool: totals */
    RECORD_FIRST_CHARGES = 104, /* block of jobs: blob, packed charges */
};

struct record_key {
    size_t size;
    uint8_t data[1 + 8 + REQUEST_ID_BYTES_MAX];
};

struct archive {
    void (*put)(struct archive *archive, const struct record_key *key, const struct schema *schema,
                const void *object);
    /* Text and lists go in the arena; bytes are borrowed until the next put or remove. */
    bool (*get)(struct archive *archive, const struct record_key *key, const struct schema *schema,
                void *object, struct arena *arena);
    void (*remove)(struct archive *archive, const struct record_key *key);
};

struct blob {
    struct bytes data;
};

struct counter {
    int64_t count;
};

/* A place in the line of ended jobs, which expire in the order that they came. */
struct ticket {
    int64_t time_ms;
    int64_t job;
};

extern const struct schema blob_schema, counter_schema, ticket_schema;

struct record_key record_key(enum record_kind kind, int64_t id);
struct record_key record_key2(enum record_kind kind, int64_t id, int64_t second);
void record_key_add_id(struct record_key *key, int64_t id);
void record_key_add(struct record_key *key, struct bytes bytes);

/* The key's id at this place, from 0. */
int64_t record_key_id(struct bytes key, size_t place);

static inline struct bytes record_key_bytes(const struct record_key *key)
{
    return (struct bytes){key->data, key->size};
}

/* Changes a counter, which is stored only while it is above 0, and returns its new value. */
int64_t counter_add(struct archive *archive, struct record_key key, int64_t change,
                    struct arena *arena);

/* Stores the bytes once, however many hold them, and returns their name: zero if they are empty. */
struct digest blob_hold(struct archive *archive, struct bytes data, struct arena *arena);
void blob_hold_more(struct archive *archive, const struct digest *name, int64_t holders,
                    struct arena *arena);
bool blob_is_held(struct archive *archive, const struct digest *name, struct arena *arena);
void blob_release(struct archive *archive, const struct digest *name, struct arena *arena);
struct bytes blob_read(struct archive *archive, const struct digest *name, struct arena *arena);

#endif
