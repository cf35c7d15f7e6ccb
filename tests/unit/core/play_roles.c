/* The scenarios' command `as USER VERB ...`, where the verb is one of:
 *
 *     add NAME ROLE...                           revoke NAME
 *     change NAME ROLE...                        rotate NAME
 *     set PATH=WEIGHT... [in:POOL] [prune]       limit NAME JOBS
 *     remove PATH [in:POOL] [recursive]          move PATH PATH
 *     lend PATH PATH PERCENT DURATION [in:POOL]  recall LOAN
 *
 * A role is member:PATH, manager:PATH, unix:NAME, auditor, administrator or trust. A - before one
 * takes it away. */
#include <stdlib.h>

#include "base/text.h"
#include "core/identity.h"
#include "tests/unit/core/play.h"
#include "tests/unit/unit.h"

enum { ITEMS_MAX = 32 };

struct act {
    struct lab *lab;
    int64_t actor;
    char **words; /* After the verb. */
    size_t count;
};

/* What follows the prefix in the word, or NULL. */
static const char *find(const struct act *act, const char *prefix)
{
    for (size_t i = 0; i < act->count; i++)
        if (text_after(act->words[i], prefix))
            return text_after(act->words[i], prefix);
    return NULL;
}

static int64_t millionths(const char *text)
{
    int64_t value;
    assert_true(parse_decimal(text, MILLION, &value, &(struct error){0}));
    return value;
}

static void send(const struct act *act, enum command_type type, const void *body)
{
    lab_try(act->lab, act->actor, type, body);
}

static void do_add(const struct act *act)
{
    const char *budget = find(act, "member:"), *manages = find(act, "manager:");
    send(act, COMMAND_USER_ADD,
         &(struct user_add){act->words[0], find(act, "unix:"), &budget, budget != NULL,
                            find(act, "administrator"), find(act, "auditor"), &manages,
                            manages != NULL});
}

static int64_t switching(const struct act *act, const char *off)
{
    return find(act, off) ? SWITCH_OFF : find(act, off + 1) ? SWITCH_ON : SWITCH_LEAVE;
}

static void do_change(const struct act *act)
{
    struct grant grants[ITEMS_MAX];
    struct user_set set = {.name = act->words[0],
                           .grants = grants,
                           .administrator = switching(act, "-administrator"),
                           .auditor = switching(act, "-auditor"),
                           .has_unix_user = find(act, "unix:"),
                           .unix_user = find(act, "unix:"),
                           .trust_key = find(act, "trust")};
    for (size_t i = 1; i < act->count; i++) {
        bool withdraw = *act->words[i] == '-';
        const char *manager = text_after(act->words[i] + withdraw, "manager:");
        const char *path = manager ? manager : text_after(act->words[i] + withdraw, "member:");
        if (path)
            grants[set.n_grants++] = (struct grant){path, manager, withdraw};
    }
    send(act, COMMAND_USER_SET, &set);
}

static void do_revoke(const struct act *act)
{
    send(act, COMMAND_USER_REVOKE, &(struct user_revoke){act->words[0], ""});
}

static void do_rotate(const struct act *act)
{
    send(act, COMMAND_KEY_ROTATE,
         &(struct key_rotate){IDENTITY_USER, act->words[0], .reinstate = find(act, "reinstate")});
}

static void do_limit(const struct act *act)
{
    send(act, COMMAND_LIMITS_SET,
         &(struct limits_set){strcmp(act->words[0], "everyone") ? act->words[0] : "",
                              .limits.jobs = millionths(act->words[1]) / MILLION});
}

static void do_set(const struct act *act)
{
    struct budget_weight rows[ITEMS_MAX];
    struct budget_set set = {rows, 0, find(act, "in:"), find(act, "prune")};
    for (size_t i = 0; i < act->count; i++) {
        char *weight = act->words[i], *path = strsep(&weight, "=");
        if (weight)
            rows[set.n_budgets++] = (struct budget_weight){path, .weight = millionths(weight)};
    }
    send(act, COMMAND_BUDGET_SET, &set);
}

static void do_move(const struct act *act)
{
    send(act, COMMAND_BUDGET_MOVE, &(struct budget_move){act->words[0], .to = act->words[1]});
}

static void do_remove(const struct act *act)
{
    send(act, COMMAND_BUDGET_REMOVE,
         &(struct budget_remove){act->words[0], find(act, "in:"), find(act, "recursive")});
}

static void do_lend(const struct act *act)
{
    struct loan_start start = {act->words[0], act->words[1], find(act, "in:"),
                               .share = millionths(act->words[2]) / 100};
    assert_true(parse_duration(act->words[3], &start.for_ms, &act->lab->error));
    send(act, COMMAND_LOAN_START, &start);
}

static void do_recall(const struct act *act)
{
    send(act, COMMAND_LOAN_END, &(struct loan_end){millionths(act->words[0]) / MILLION});
}

static void do_as(struct play *play)
{
    struct lab *lab = &play->lab;
    char **words = play->words + 1;
    size_t count = play->n_words - 1;
    static const char *const verbs[] = {"add",  "change", "revoke", "rotate", "limit", "set",
                                        "move", "remove", "lend",   "recall", NULL};
    static void (*const runs[])(const struct act *act) = {do_add,   do_change, do_revoke, do_rotate,
                                                          do_limit, do_set,    do_move,   do_remove,
                                                          do_lend,  do_recall};
    assert_in_range(count, 3, ITEMS_MAX);
    const struct identity *actor = identity_find(lab->state, IDENTITY_USER, words[0]);
    int64_t verb = label_find(verbs, words[1]);
    ALLOT_ASSERT(actor && verb >= 0);
    runs[verb](&(struct act){lab, actor->id, words + 2, count - 2});
    if (lab->error.code)
        SAY("refused: %s\n", lab->error.message);
}

const struct play_part play_roles = {&(struct verb){"as", do_as}, .n_verbs = 1};
