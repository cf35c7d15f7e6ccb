#include "core/vocabulary.h"

const char *const identity_kind_labels[] = {"user", "node", "replica", NULL};

const char *const job_state_labels[] = {
    "queued", "starting",  "running",   "stopping", "succeeded",
    "failed", "cancelled", "preempted", NULL,
};

const char *const outcome_labels[] = {
    "none",         "succeeded", "failed",   "cancelled",   "preempted", "drained", "lost",
    "not_launched", "timed_out", "requeued", "node_failed", "evicted",   NULL,
};

const char *const unit_labels[] = {"gpus", "cores", NULL};

const char *const placement_labels[] = {"usual", "pack", "spread", NULL};
