/* A model of a node's executor, after docs/protocol.md, with a clock of its own. It lacks two of
 * the real one's defences, so that the cluster must be right without them: it holds back no early
 * stop, and remembers nothing of an attempt once that has been released. */
#ifndef ALLOT_DST_EXECUTOR_H
#define ALLOT_DST_EXECUTOR_H

#include "tests/dst/network.h"

enum { NODE_MILLI_CPUS = 8000, NODE_GPU_MEMORY_MIB = 4096 };

/* One member of an attempt, as its node saw it. Times are by the node's clock. */
struct run {
    int64_t job, attempt, rank;
    uint64_t devices; /* A bit for each. */
    int64_t milli_gpus, milli_cpus;
    int64_t min_runtime_ms, grace_ms;
    int64_t promised_ms; /* What its submitter asked for: the job has that as its command. */
    bool started, noticed;
    int64_t start_ms, notice_ms, exit_ms;
    int64_t report_ms; /* When it is next reported while it runs. */
    int64_t ending, ran_ms, exit_code;
    bool was_killed; /* Because the cluster no longer had it here. */
    bool is_listed, is_unreported;
};

struct executor {
    struct terminal terminal;
    const char *name; /* NULL until it has an identity. */
    struct drift drift;
    VECTOR(struct run *) held;
    VECTOR(struct run *) launched; /* Ever. They live in the world's arena. */
    bool has_joined, has_rebooted;

    bool is_down; /* The daemon; its jobs run on. */
    bool is_welcome;
    int64_t index, hello_call;
    int64_t heard_ms, heartbeat_ms, due_ms;
};

void executor_init(struct executor *executor, struct world *world);
void executor_close(struct executor *executor);
void executor_step(struct executor *executor);

/* Both leave it down. A reboot also ends its jobs, and loses their records. */
void executor_kill(struct executor *executor);
void executor_reboot(struct executor *executor);

/* The node's one launch of the attempt, or NULL. */
const struct run *executor_find_launch(const struct executor *executor, int64_t job,
                                       int64_t attempt);

#endif
