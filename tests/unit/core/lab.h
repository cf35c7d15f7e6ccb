/* A cluster in one thread: the real machine and policy, on encoded log entries, with executors that
 * do as each job's behaviour says. It audits the state after every entry, and checks the contract
 * and the GPUs against its executors' own records. */
#ifndef ALLOT_TESTS_CORE_LAB_H
#define ALLOT_TESTS_CORE_LAB_H

#include "policy/round.h"
#include "server/machine.h"
#include "tests/unit/core/lab_provider.h"
#include "wire/entry.h"

#define LAB_EPOCH_MS (20000 * DAY_MS)
#define LAB_NEVER (INT64_MAX / 4)

enum { LAB_LEADER = 0, LAB_ADMIN = 1, LAB_NODES_MAX = 64 };

struct behaviour {
    int64_t work_ms;   /* Over all its attempts; 0 is for ever. */
    int64_t launch_ms; /* From each member's assignment to its start. */
    int64_t exit_ms;   /* From the notice to its end, unless the grace ends first. */
    int64_t exit_code; /* Of its last rank, when the work is done. */
};

struct process {
    struct summons member;
    int64_t start_ms, end_ms, notice_ms; /* The first two may be yet to come. */
    int64_t confirmed_ms;                /* When it last reported; 0 before its start. */
    int64_t min_runtime_ms;
    uint64_t devices;
    bool skipped, finishes;
    struct resources share;
};

struct lab {
    struct records *records;
    struct machine machine;
    struct state *state;
    int64_t now_ms;
    bool manual;                    /* The policy does not run. */
    int64_t confirm_ms;             /* How often executors report. */
    bool silent[LAB_NODES_MAX + 1]; /* By node id. */
    int64_t node_identities[LAB_NODES_MAX + 1];
    VECTOR(struct behaviour) behaviours; /* By job id - 1. */
    VECTOR(struct process) processes;
    struct round round;
    int64_t wake_ms;
    struct lab_provider provider;

    /* Of the last command. */
    int64_t receipt_id, receipt_at_ms;
    struct error error;

    /* Optional. */
    void (*on_entry)(struct lab *lab, struct bytes entry);
    void (*on_decision)(struct lab *lab, const struct decision *decision);
    void (*on_start)(struct lab *lab, const struct job *job);
    void *context;
};

/* Set any hooks, and zero the rest. It founds the cluster. */
void lab_open(struct lab *lab);
void lab_close(struct lab *lab);

/* One entry with one command. False leaves the refusal in lab->error. */
bool lab_send(struct lab *lab, struct entry_command command, const void *body);
bool lab_try(struct lab *lab, int64_t actor, enum command_type type, const void *body);

/* The same, failing the test on a refusal. Returns the receipt's id. */
int64_t lab_do(struct lab *lab, int64_t actor, enum command_type type, const void *body);

/* Adds a node called nN, and has it join. */
void lab_add_node(struct lab *lab, const char *pool, struct node_join join);
void lab_set_budget(struct lab *lab, const char *path, int64_t weight);

/* A submission with every text filled in. */
struct submit lab_submission(const char *budget, int64_t gpus, int64_t min_runtime_ms);

/* The job's id, or 0 if it was refused. */
int64_t lab_submit(struct lab *lab, int64_t user, const struct submit *submit,
                   struct behaviour behaviour);

void lab_lose_node(struct lab *lab, int64_t node);
void lab_return_node(struct lab *lab, int64_t node);

/* Lets the time pass, with all that the executors and the leader do in it. 0 does what is due now.
 */
void lab_wait(struct lab *lab, int64_t ms);

struct outlook lab_outlook(const struct lab *lab);

/* Live or ended; valid until the next entry. */
const struct job *lab_job(struct lab *lab, int64_t id);

/* A hash of every record, or of all but the cluster's own, which holds the time. */
struct digest records_digest(struct records *records, bool with_cluster);

#endif
