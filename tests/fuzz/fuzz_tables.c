/* Tables in every encoding and dialect: budget files, in YAML too, a scenario's nodes and jobs, and
 * Slurm's accounts. */
#include <string.h>

#include "config/budgets.h"
#include "sim/scenario.h"
#include "slurm/budget_import.h"
#include "tests/fuzz/fuzz.h"

enum {
    NODES,
    JOBS,
    BUDGETS_CSV,
    SCENARIO_FILES,
    BUDGETS_YAML = SCENARIO_FILES,
    BUDGETS,
    ACCOUNTS,
    CHOICES
};

static const struct {
    const char *name, *example;
} files[CHOICES] = {
    [NODES] = {"nodes.csv", "node,gpus\nn1,8\nn2,4\n"},
    [JOBS] = {"jobs.csv", "job,submit_s,budget,gpus,duration_s,min_runtime_s,priority\n"
                          "one,0,a/x,8,600,60,-1\ntwo,5,b,1,60,0,\n"},
    [BUDGETS_CSV] = {"budgets.csv", "budget,weight\na/x,1\nb,2.5\n"},
    [BUDGETS_YAML] = {"budgets.yaml", "a:\n  weight: 3\n  children: {x: 40%, y: 60%}\nb: 1e1\n"},
    [BUDGETS] = {"budgets", "\xef\xbb\xbfsep=;\r\nTitle\r\nWeight;\"Budget\"\r\n1 234,5;a / x\r\n"},
    [ACCOUNTS] = {"accounts", "Cluster - 'c'\nAccount - 'a':Fairshare=parent:GrpTRES=gres/gpu=8\n"
                              "Parent - a\nUser - a:Partition=p:Coordinator='a'\nUser - a\n"},
};

void fuzz_make_seeds(struct arena *arena)
{
    for (size_t i = 0; i < CHOICES; i++)
        fuzz_seed_choice(i, bytes_of_text(files[i].example));
    fuzz_seed_choice(NODES,
                     bytes_of_text("node,gpus,pool,labels\nn1,8,east,rack=a gpu=b\nn2,8,,\n"));
    fuzz_seed_choice(
        JOBS,
        bytes_of_text(
            "job,submit_s,budget,gpus,duration_s,min_runtime_s,pool,other_gpus,require,within\n"
            "one,0,b,16,60,0,default,8 4,,\ntwo,0,b,1,60,0,,,gpu=a,rack\n"));
    fuzz_seed_choice(ACCOUNTS,
                     bytes_of_text("Account|User|RawShares\nroot||\n a||3\n  a|u|parent\n"));
    fuzz_seed_choice(ACCOUNTS, bytes_of_text("Account User RawShares\n------- ---- ---------\n"
                                             "a                    3\n a         u         1\n"));
    fuzz_seed_choice(BUDGETS, bytes_of_text("budget\tweight\ncaf\xe9\t12.5%\n"));

    const char *narrow = files[BUDGETS_CSV].example;
    uint8_t *utf16 = arena_alloc(arena, 2 * strlen(narrow));
    for (size_t i = 0; narrow[i]; i++)
        utf16[2 * i] = (uint8_t)narrow[i];
    fuzz_seed_choice(BUDGETS_CSV, (struct bytes){utf16, 2 * strlen(narrow)});
}

static void check_budgets(const char *path, struct arena *arena)
{
    const struct budget_weight *budgets;
    size_t count;
    struct error error = {0};
    if (!fuzz_outcome(budgets_read(path, &budgets, &count, arena, &error), &error))
        return;
    ALLOT_ASSERT(count > 0);
    for (size_t i = 0; i < count; i++) {
        ALLOT_ASSERT(*budgets[i].budget && budgets[i].weight >= 0);
        for (size_t j = 0; j < i; j++)
            ALLOT_ASSERT(strcmp(budgets[i].budget, budgets[j].budget) != 0);
    }
}

static void check_accounts(const char *path, bool merge_users, struct arena *arena)
{
    struct budget_import import = {0};
    struct error error = {0};
    bool ok = fuzz_outcome(budget_import_read(&import, path, merge_users, arena, &error), &error);
    ALLOT_ASSERT(!ok || import.budgets.count);
    for (size_t i = 0; ok && i < import.budgets.count; i++)
        ALLOT_ASSERT(import.budgets.items[i].weight >= 0 &&
                     import.budgets.items[i].weight <= WEIGHT_MAX);
    budget_import_close(&import);
}

static void check_scenario(void)
{
    struct scenario scenario = {0};
    struct error error = {0};
    bool ok = fuzz_outcome(scenario_read(&scenario, fuzz_directory(), &error), &error);
    for (size_t i = 0; ok && i < scenario.jobs.count; i++) {
        const struct scenario_job *job = &scenario.jobs.items[i];
        ALLOT_ASSERT(scenario_job_rate(job) > 0 &&
                     (job->shape.n_other_sizes ||
                      scenario_job_rate(job) <= scenario_size(&scenario) * THOUSAND));
        ALLOT_ASSERT(job->submit_s >= (i ? job[-1].submit_s : 0));
    }
    scenario_close(&scenario);
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    size_t choice = fuzz_choose(&input, CHOICES);
    const char *path = fuzz_file(files[choice].name, input, arena);
    if (choice == ACCOUNTS)
        check_accounts(path, input.size % 2, arena);
    else if (choice >= BUDGETS_CSV)
        check_budgets(path, arena);
    if (choice >= SCENARIO_FILES)
        return;
    for (size_t i = 0; i < SCENARIO_FILES; i++)
        if (i != choice)
            fuzz_file(files[i].name, bytes_of_text(files[i].example), arena);
    check_scenario();
}
