/* The scenarios' commands and options for a job that has several sizes or pools. */
#include "client/shape_flags.h"
#include "core/options.h"
#include "tests/unit/core/play.h"
#include "tests/unit/unit.h"

/* As "sizes=8,4,2". */
static void read_sizes(struct play *play, struct submit *submit)
{
    struct draft draft = {.milli_gpus = {true, WHOLE_GPU},
                          .other_gpus = play_option(play, "sizes")};
    struct job_size *sizes;
    size_t count;
    assert_true(shape_read_sizes(&draft, &sizes, &count, &play->arena, &play->lab.error));
    if (!count)
        return;
    submit->milli_gpus = sizes[0].milli_gpus;
    submit->other_sizes = sizes + 1;
    submit->n_other_sizes = count - 1;
}

static void read_update(struct play *play, struct update *update)
{
    update->fields |= (play_option(play, "sizes") ? UPDATE_SHAPE : 0) |
                      (play_option(play, "pool") ? UPDATE_POOL : 0);
}

static void do_options(struct play *play)
{
    const struct job *job = lab_job(&play->lab, play_number(play->words[1], 0));
    SAY("has option %" PRId64 " of: %s\n", job->option + 1,
        options_text(play->lab.state, job, &play->arena));
}

/* What `report owed` counts for a budget in each pool, and the pool's promises. */
static void do_demand(struct play *play)
{
    const struct state *state = play->lab.state;
    for (size_t i = 0; i < state->pools.count; i++) {
        const struct pool *pool = state->pools.items[i];
        int64_t wanted = 0;
        for (size_t j = 1; j < state->budgets.count; j++)
            if (strcmp(state->budgets.items[j]->path, play->words[1]) == 0)
                wanted = state->budgets.items[j]->accounts.items[i]->wanted[true];
        SAY("%s: %s GPUs wanted, %zu promised\n", pool->name, show_decimal(wanted, WHOLE_GPU).text,
            pool->n_promised);
    }
}

/* As a leader would that had not seen the last entry: "place-as 3 2 n1" for its second option. */
static void do_place_as(struct play *play)
{
    int64_t node = play_number(play->words[3] + 1, 0);
    play_request(play, LAB_LEADER, COMMAND_PLACE,
                 &(struct place){play_number(play->words[1], 0), &node, 1,
                                 .option = play_number(play->words[2], 0) - 1});
}

static const struct verb verbs[] = {
    {"options", do_options},
    {"demand", do_demand},
    {"place-as", do_place_as},
};

const struct play_part play_options = {verbs, COUNT_OF(verbs), read_sizes, .update = read_update};
