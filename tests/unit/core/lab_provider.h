/* The lab's provider of rented nodes. It keeps its own count of the machines that it has made. */
#ifndef ALLOT_TESTS_CORE_LAB_PROVIDER_H
#define ALLOT_TESTS_CORE_LAB_PROVIDER_H

#include "policy/policy.h"

struct lab;

struct lab_machine {
    int64_t node, order;
    int64_t join_ms; /* LAB_NEVER once it has. */
};

/* Of a command, and yet to be reported. */
struct lab_result {
    struct rental_step step;
    int64_t node; /* 0 is all of the order. */
};

/* Zero has any number of machines, and they join at once. */
struct lab_provider {
    int64_t boot_ms;
    bool has_stock;
    int64_t stock;    /* The most machines at once. */
    int64_t duds;     /* So many of the next never join. */
    bool cannot_stop; /* The shrink command fails. */
    VECTOR(struct lab_machine) machines;
    VECTOR(struct lab_result) results;
    void (*on_result)(struct lab *lab, const struct rental_step *step);
    void (*on_join)(struct lab *lab, const struct node *node);
};

/* Runs the command that a decision, just applied, calls for. */
void lab_provider_follow(struct lab *lab, const struct decision *decision);

/* Does one thing that is due, or lowers the lab's `wake_ms`. */
bool lab_provider_run(struct lab *lab);

#endif
