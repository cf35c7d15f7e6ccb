/* allot-fill: submits jobs as a cluster's people would, each with a name, arguments and an
 * environment of its own. It has a thread for each request in flight. */
#include <getopt.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/dice.h"
#include "base/log.h"
#include "base/system.h"
#include "client/client.h"
#include "wire/keys.h"
#include "wire/views.h"

enum { WORKERS = 64, SWEEPER_EVERY = 10, MODULES = 12, PATIENCE_MS = 120000 };

static const char usage[] =
    "usage: allot-fill --jobs N [--window N] CLIENT_YAML...\n"
    "Each file is one user's, and names a budget. The first user submits every tenth job.\n"
    "With --window, it waits for jobs to end so that about N have not.\n";

struct user {
    struct client_config config;
    struct principal principal;
    struct buffer environment; /* What their shell has, whatever they submit. */
};

struct plan {
    struct user *users;
    size_t n_users;
    int64_t jobs, window;
    _Atomic int64_t begun, environment_bytes;
};

struct worker {
    struct plan *plan;
    pthread_t thread;
    struct dice dice;
    VECTOR(struct user *) users; /* The first is the plan's first. */
    VECTOR(struct client *) clients;
    struct arena arena;
    struct buffer environment;
};

/* A login shell's, after a conda environment and a dozen modules have been loaded. */
static void write_environment(struct user *user, struct dice *dice)
{
    static const char *const paths[][2] = {{"PATH", "bin"},
                                           {"LD_LIBRARY_PATH", "lib64"},
                                           {"CPATH", "include"},
                                           {"PKG_CONFIG_PATH", "lib/pkgconfig"}};
    struct buffer *out = &user->environment;
    const char *name = user->principal.name;
    uint64_t modules[MODULES];
    buffer_printf(out, "SHELL=/bin/bash%cUSER=%s%cLOGNAME=%s%cHOME=/home/%s%cLANG=C.UTF-8%c", 0,
                  name, 0, name, 0, name, 0, 0);
    buffer_printf(out, "CONDA_PREFIX=/home/%s/conda/envs/train%cHF_HOME=/scratch/%s/hub%c", name, 0,
                  name, 0);
    buffer_printf(out, "SSH_AUTH_SOCK=/tmp/ssh-%016" PRIx64 "/agent%c", dice_roll(dice), 0);
    for (int i = 0; i < MODULES; i++) {
        modules[i] = dice_roll(dice);
        buffer_printf(out, "MODULE%d_ROOT=/opt/software/module%d-%016" PRIx64 "%c", i, i,
                      modules[i], 0);
    }
    for (size_t path = 0; path < COUNT_OF(paths); path++) {
        buffer_printf(out, "%s=", paths[path][0]);
        for (int i = 0; i < MODULES; i++)
            buffer_printf(out, "/opt/software/module%d-%016" PRIx64 "/%s:", i, modules[i],
                          paths[path][1]);
        buffer_printf(out, "/usr/%s%c", paths[path][1], 0);
    }
}

static void call(struct worker *worker, size_t user, struct request request,
                 enum error_code allowed)
{
    struct error error;
    request.deadline_ms = monotonic_ms() + PATIENCE_MS;
    if (!client_call(worker->clients.items[user], &request, &worker->arena, &error) &&
        error.code != allowed)
        log_fatal("%s", error.message);
}

static int64_t submit(struct worker *worker, size_t index, int64_t number)
{
    static const int64_t gpus[] = {1, 1, 1, 1, 2, 2, 4, 8};
    static const int64_t min_runtimes_ms[] = {0, 15 * MINUTE_MS, HOUR_MS, 4 * HOUR_MS};
    const struct user *user = worker->users.items[index];
    struct arena *arena = &worker->arena;
    struct buffer *environment = &worker->environment;
    uint64_t run = dice_roll(&worker->dice);
    const char *name = arena_printf(arena, "finetune-%08" PRIx64 "-%" PRId64, run >> 32, number);
    const char *arguments[] = {
        "python3",
        "train.py",
        arena_printf(arena, "--learning-rate=%" PRIu64 "e-7", 1 + run % 9999),
        arena_printf(arena, "--output=/scratch/%s/runs/%s", user->principal.name, name),
    };
    environment->size = 0;
    buffer_printf(environment, "WANDB_RUN_ID=%016" PRIx64 "%c", run, 0);
    buffer_add(environment, user->environment.data, user->environment.size);
    buffer_printf(environment, "SEED=%" PRId64 "%cRUN_NAME=%s%c", number, 0, name, 0);
    worker->plan->environment_bytes += (int64_t)environment->size;

    struct receipt receipt;
    struct submit job = {
        .name = name,
        .budget = user->config.budget,
        .milli_gpus = gpus[dice_roll(&worker->dice) % COUNT_OF(gpus)] * WHOLE_GPU,
        .min_runtime_ms = min_runtimes_ms[dice_roll(&worker->dice) % COUNT_OF(min_runtimes_ms)],
        .launch = {.arguments = arguments,
                   .n_arguments = COUNT_OF(arguments),
                   .directory = arena_printf(arena, "/home/%s/project", user->principal.name)},
        .environment = buffer_bytes(environment),
    };
    call(worker, index,
         (struct request){COMMAND_SUBMIT, &submit_schema, &job, &receipt_schema, .reply = &receipt},
         0);
    return receipt.id;
}

/* One that has ended may have expired too. */
static void await(struct worker *worker, int64_t job)
{
    struct job_query query = {.job = job, .until_ended = true};
    call(worker, 0, (struct request){QUERY_JOB, &job_query_schema, .body = &query},
         ERROR_NOT_FOUND);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct plan *plan = worker->plan;
    int64_t batch = plan->window / WORKERS / 2, submitted = 0, awaited = 0;
    int64_t others = (int64_t)worker->users.count - 1;
    for (int64_t number; (number = ++plan->begun) <= plan->jobs; arena_reset(&worker->arena)) {
        bool is_sweeper = number % SWEEPER_EVERY == 0 || !others;
        int64_t job =
            submit(worker, is_sweeper ? 0 : (size_t)dice_between(&worker->dice, 1, others), number);
        if (!batch || ++submitted % batch)
            continue;
        if (awaited)
            await(worker, awaited);
        awaited = job;
    }
    return NULL;
}

static void add_user(struct worker *worker, struct user *user)
{
    struct error error;
    struct client *client = client_open(&user->config, &error);
    if (!client)
        log_fatal("%s", error.message);
    VECTOR_PUSH(&worker->users, user);
    VECTOR_PUSH(&worker->clients, client);
}

static void start_worker(struct worker *worker, struct plan *plan, size_t number)
{
    *worker = (struct worker){.plan = plan, .dice = {(uint64_t)random_id()}};
    add_user(worker, &plan->users[0]);
    for (size_t i = 1 + number; i < plan->n_users; i += WORKERS)
        add_user(worker, &plan->users[i]);
    if (pthread_create(&worker->thread, NULL, work, worker))
        log_fatal("cannot start %d threads", WORKERS);
}

static void join_worker(struct worker *worker)
{
    pthread_join(worker->thread, NULL);
    for (size_t i = 0; i < worker->clients.count; i++)
        client_close(worker->clients.items[i]);
    free(worker->clients.items);
    free(worker->users.items);
    arena_close(&worker->arena);
    buffer_close(&worker->environment);
}

static bool read_user(struct user *user, const char *path, struct dice *dice, struct arena *arena,
                      struct error *error)
{
    if (!client_config_load(path, SITE_CONFIG_PATH, &user->config, arena, error) ||
        !principal_parse(user->config.identity, &user->principal, error))
        return false;
    write_environment(user, dice);
    return true;
}

static bool read_plan(int argc, char **argv, struct plan *plan, struct arena *arena,
                      struct error *error)
{
    static const struct option options[] = {
        {"jobs", required_argument, NULL, 'j'}, {"window", required_argument, NULL, 'w'}, {0}};
    for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (letter == '?')
            return REFUSE(error, "the options are not understood");
        if (!(letter == 'j'
                  ? parse_integer(optarg, 1, INT32_MAX, &plan->jobs, error)
                  : parse_integer(optarg, (int64_t)2 * WORKERS, INT32_MAX, &plan->window, error)))
            return false;
    }
    if (!plan->jobs || optind == argc)
        return REFUSE(error, "give --jobs and a user");
    struct dice dice = {1};
    plan->users = ARENA_NEW(arena, struct user, argc - optind);
    while (optind < argc)
        if (!read_user(&plan->users[plan->n_users++], argv[optind++], &dice, arena, error))
            return false;
    return true;
}

int main(int argc, char **argv)
{
    static struct plan plan;
    static struct worker workers[WORKERS];
    struct arena arena = {0};
    struct error error;
    if (!read_plan(argc, argv, &plan, &arena, &error)) {
        fprintf(stderr, "allot-fill: %s\n%s", error.message, usage);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    int64_t began_ms = monotonic_ms();
    for (size_t i = 0; i < WORKERS; i++)
        start_worker(&workers[i], &plan, i);
    for (size_t i = 0; i < WORKERS; i++)
        join_worker(&workers[i]);
    printf("{\"per_s\": %" PRId64 ", \"environment_bytes\": %" PRId64 "}\n",
           plan.jobs * SECOND_MS / max_i64(monotonic_ms() - began_ms, 1),
           plan.environment_bytes / plan.jobs);
    for (size_t i = 0; i < plan.n_users; i++)
        buffer_close(&plan.users[i].environment);
    arena_close(&arena);
    return 0;
}
