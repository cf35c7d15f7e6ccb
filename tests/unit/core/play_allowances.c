/* The scenarios' `guarantee PATH=GPUS...` and `limit PATH=GPUS...`, where GPUS may be "none". Both
 * take [in:POOL] and [user:NAME]. */
#include <string.h>

#include "core/identity.h"
#include "tests/unit/core/play.h"
#include "tests/unit/unit.h"

static void do_set(struct play *play)
{
    bool is_limit = strcmp(play->words[0], "limit") == 0;
    struct budget_weight rows[WORDS_MAX];
    struct budget_set set = {.budgets = rows};
    int64_t actor = LAB_ADMIN;
    for (size_t i = 1; i < play->n_words; i++) {
        char *value = play->words[i], *name = strsep(&value, "=:");
        int64_t rate = -1;
        if (strcmp(name, "in") == 0) {
            set.pool = value;
        } else if (strcmp(name, "user") == 0) {
            actor = identity_find(play->lab.state, IDENTITY_USER, value)->id;
        } else {
            assert_true(strcmp(value, "none") == 0 ||
                        parse_decimal(value, WHOLE_GPU, &rate, &play->lab.error));
            rows[set.n_budgets++] = (struct budget_weight){
                name, 0, true, !is_limit, is_limit, is_limit ? 0 : rate, is_limit ? rate : 0};
        }
    }
    play_request(play, actor, COMMAND_BUDGET_SET, &set);
}

static const struct verb verbs[] = {{"guarantee", do_set}, {"limit", do_set}};

const struct play_part play_allowances = {verbs, .n_verbs = COUNT_OF(verbs)};
