#include "tests/unit/core/trial.h"

#include <stdlib.h>
#include <string.h>

#define PART(name) extern const struct trial_part name;
PARTS
#undef PART
#define PART(name) &(name),
static const struct trial_part *const parts[TRIAL_PARTS_MAX + 1] = {PARTS NULL};

/* Calls one hook of every part that has it, and takes part. */
#define HOOK(hook, ...)                                                                            \
    for (size_t part = 0; parts[part]; part++)                                                     \
        if (trial->memories[part] && parts[part]->hook)                                            \
    parts[part]->hook(trial, trial->memories[part], ##__VA_ARGS__)

const char *const trial_leaves[] = {"a/x", "a/y/p", "a/y/q", "b", "c/x", "c/y"};
static const char *const users[] = {"u1", "u2", "u3"};

void trial_draw_parts(struct trial *trial)
{
    bool all = chance(trial, 30);
    for (size_t i = 0; parts[i]; i++)
        if (all || chance(trial, 70))
            trial->memories[i] = must_alloc(parts[i]->memory_size + 1);
}

void trial_close(struct trial *trial)
{
    HOOK(close);
    for (size_t i = 0; parts[i]; i++)
        free(trial->memories[i]);
    lab_close(&trial->lab);
    free(trial->vows.items);
}

void trial_move(struct trial *trial)
{
    size_t movers[TRIAL_PARTS_MAX], count = 0;
    for (size_t i = 0; parts[i]; i++)
        if (trial->memories[i] && parts[i]->move)
            movers[count++] = i;
    if (!count)
        return;
    size_t mover = movers[roll(trial, 0, (int64_t)count - 1)];
    parts[mover]->move(trial, trial->memories[mover]);
}

void trial_check(struct trial *trial)
{
    HOOK(check);
}

void trial_wind_down(struct trial *trial)
{
    HOOK(wind_down);
}

void trial_set_up(struct trial *trial, int64_t most_nodes)
{
    struct lab *lab = &trial->lab;
    lab->context = trial;
    lab_open(lab);
    trial->nodes = roll(trial, 2, most_nodes);
    for (int64_t i = 0; i < trial->nodes; i++) {
        struct node_join join = {i && chance(trial, 15) ? 4 : 8, 64 * THOUSAND, 512 * 1024,
                                 .host = ""};
        HOOK(join, &join);
        lab_add_node(lab, "", join);
    }
    for (size_t i = 0; i < COUNT_OF(trial_leaves); i++)
        lab_set_budget(lab, trial_leaves[i], roll(trial, 1, 5));
    for (size_t i = 0; i < COUNT_OF(trial->users); i++)
        trial->users[i] = lab_do(lab, LAB_ADMIN, COMMAND_USER_ADD,
                                 &(struct user_add){users[i], "nobody", .administrator = true});
    HOOK(set_up);
}

struct submit random_submission(struct trial *trial)
{
    static const int64_t gpus[] = {1, 1, 1, 2, 3, 4, 8, 8, 12, 16, 24};
    static const int64_t minutes[] = {0, 0, 5, 15, 60, 120, 480};
    struct submit submit = lab_submission(PICK(trial, trial_leaves), 0, 0);
    submit.milli_gpus = PICK(trial, gpus) * WHOLE_GPU;
    submit.min_runtime_ms = PICK(trial, minutes) * MINUTE_MS;
    submit.nodes = chance(trial, 10) ? 2 : 0;
    submit.milli_cpus = chance(trial, 10) ? roll(trial, 1, 48) * THOUSAND : 0;
    submit.memory_mib = chance(trial, 10) ? roll(trial, 1, 400) * 1024 : 0;
    submit.priority = chance(trial, 20) ? roll(trial, -2, 2) : 0;
    submit.has_grace = chance(trial, 30);
    submit.grace_ms =
        submit.has_grace
            ? roll(trial, 0, submit.min_runtime_ms ? GRACE_MAX_MS : UNALLOCATED_GRACE_MAX_MS)
            : 0;
    submit.no_resume = chance(trial, 10);
    submit.environment = (struct bytes){(const uint8_t *)PICK(trial, trial_leaves), 0};
    submit.environment.size = strlen((const char *)submit.environment.data) + 1;
    HOOK(submit, &submit);
    return submit;
}

struct behaviour random_behaviour(struct trial *trial)
{
    struct behaviour behaviour = {roll(trial, 1, chance(trial, 50) ? 10 * MINUTE_MS : 12 * HOUR_MS),
                                  0, 0, 0};
    behaviour.launch_ms = chance(trial, 30) ? roll(trial, 0, 14 * SECOND_MS) : 0;
    behaviour.exit_ms = chance(trial, 20) ? GRACE_MAX_MS : roll(trial, 0, 20 * SECOND_MS);
    behaviour.exit_code = chance(trial, 15);
    return behaviour;
}

void submit_one(struct trial *trial)
{
    struct submit submit = random_submission(trial);
    struct behaviour behaviour = random_behaviour(trial);
    lab_submit(&trial->lab, PICK(trial, trial->users), &submit, behaviour);
}

int64_t some_job(struct trial *trial)
{
    int64_t last = trial->lab.state->cluster.last_job;
    return roll(trial, max_i64(last - 25, 0), last + 1);
}

struct vow *vow_of(struct trial *trial, int64_t job)
{
    while (trial->vows.count < (size_t)job)
        VECTOR_PUSH(&trial->vows, (struct vow){0});
    return &trial->vows.items[job - 1];
}
