/* allot-fleet: thousands of pretend executors in one process, each with its own key and its own
 * connection. docs/scale.md gives the method. */
#include <getopt.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/log.h"
#include "base/system.h"
#include "base/units.h"
#include "bench/fleet_node.h"
#include "client/client.h"

enum { ENROLLERS = 16, SPARE_DESCRIPTORS = 64, ARRIVING_MAX = 100 };

static const char usage[] =
    "usage: allot-fleet CLIENT.YAML [--nodes N] [--gpus N] [--pool NAME] [--prefix TEXT]\n"
    "                               [--run-ms N] [--through ADDRESS]\n"
    "Adds the nodes as that administrator, prints a line, and runs them until its input ends.\n"
    "An attempt exits with status 0 after --run-ms, or else runs until it is stopped. With\n"
    "--through every node tries that replica first. A line on standard input is answered with a\n"
    "line of JSON, and the line `mark` also sets the counts back to zero.\n";

struct plan {
    struct client_config config;
    const char *pool, *prefix;
    int64_t n_nodes;
    struct fleet_node *nodes;
    atomic_int_fast64_t enrolled;
    struct fleet_setting setting;
    int64_t marked_ms;
    int64_t started; /* Of the nodes. */
    uv_timer_t starter;
    uv_poll_t input;
    struct buffer line;
};

/* The request ids are fixed, so a second run on the same cluster gets the same keys. */
static void *enrol(void *argument)
{
    struct plan *plan = argument;
    struct arena arena = {0};
    struct error error;
    struct client *client = client_open(&plan->config, &error);
    if (!client)
        log_fatal("%s", error.message);
    for (int64_t i; (i = plan->enrolled++) < plan->n_nodes; arena_reset(&arena)) {
        struct node_add add = {arena_printf(&arena, "%s%05" PRId64, plan->prefix, i), plan->pool};
        struct receipt receipt;
        struct request request = {COMMAND_NODE_ADD,
                                  &node_add_schema,
                                  &add,
                                  &receipt_schema,
                                  &receipt,
                                  arena_printf(&arena, "fleet-%s", add.name),
                                  .deadline_ms = monotonic_ms() + MINUTE_MS};
        if (!client_call(client, &request, &arena, &error) ||
            !credential_parse(receipt.identity, receipt.key, &plan->nodes[i].credential, &error))
            log_fatal("cannot add the node %s: %s", add.name, error.message);
    }
    client_close(client);
    arena_close(&arena);
    return NULL;
}

static void enrol_all(struct plan *plan)
{
    pthread_t threads[ENROLLERS];
    int64_t count = min_i64(plan->n_nodes, ENROLLERS);
    for (int64_t i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, enrol, plan))
            log_fatal("cannot start a thread");
    for (int64_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* They all dial at once, unless they are meant for one replica: a crowd there would spill over. */
static void start_nodes(uv_timer_t *starter)
{
    struct plan *plan = starter->data;
    int64_t arriving = 0;
    for (int64_t i = 0; i < plan->started; i++)
        arriving += !plan->nodes[i].welcomed_ms;
    for (; plan->started < plan->n_nodes &&
           (!plan->setting.first_replica || arriving++ < ARRIVING_MAX);
         plan->started++)
        fleet_node_start(&plan->nodes[plan->started], &plan->setting);
    if (plan->started == plan->n_nodes)
        uv_timer_stop(starter);
}

/* By nearest rank. */
static int64_t percentile(const struct histogram *histogram, int64_t percent)
{
    return histogram->count ? histogram_at(histogram, (histogram->count * percent + 99) / 100 - 1)
                            : 0;
}

/* `back` counts the nodes that are welcome, by a welcome since the mark. */
static void print_counts(const struct plan *plan)
{
    const struct fleet_setting *setting = &plan->setting;
    const struct fleet_counts *counts = &setting->counts;
    int64_t through[CONFIG_REPLICAS_MAX] = {0}, welcome = 0, back = 0;
    for (int64_t i = 0; i < plan->started; i++) {
        const char *address = uplink_address(plan->nodes[i].uplink);
        welcome += address != NULL;
        back += address && plan->nodes[i].welcomed_ms >= plan->marked_ms;
        for (size_t j = 0; address && j < plan->config.n_replicas; j++)
            through[j] += strcmp(address, plan->config.replicas[j]) == 0;
    }
    const struct {
        const char *name;
        int64_t value;
    } figures[] = {
        {"nodes", plan->n_nodes},
        {"welcome", welcome},
        {"back", back},
        {"hellos", counts->hellos},
        {"welcomes", counts->welcomes},
        {"last_welcome_ms", counts->last_welcome_ms},
        {"running", setting->attempts - setting->unreleased},
        {"unreleased", setting->unreleased},
        {"started", counts->started},
        {"ended", counts->ended},
        {"strays", counts->strays},
        {"released", counts->exit_ms.count},
        {"exit_p50_ms", percentile(&counts->exit_ms, 50)},
        {"exit_p99_ms", percentile(&counts->exit_ms, 99)},
        {"exit_max_ms", percentile(&counts->exit_ms, 100)},
    };
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        printf("%s\"%s\": %" PRId64, i ? ", " : "{", figures[i].name, figures[i].value);
    for (size_t i = 0; i < plan->config.n_replicas; i++)
        printf(", \"through %s\": %" PRId64, plan->config.replicas[i], through[i]);
    puts("}");
    fflush(stdout);
}

static void on_input(uv_poll_t *input, int status, int events)
{
    (void)status, (void)events;
    struct plan *plan = input->data;
    char bytes[64];
    ssize_t size = read(STDIN_FILENO, bytes, sizeof bytes);
    /* The connections end as a crash would end them. */
    if (size <= 0)
        _exit(size < 0);
    for (ssize_t i = 0; i < size; i++) {
        if (bytes[i] != '\n') {
            buffer_add_byte(&plan->line, (uint8_t)bytes[i]);
            continue;
        }
        print_counts(plan);
        if (strcmp(buffer_text(&plan->line), "mark") == 0) {
            arena_close(&plan->setting.counts.arena);
            plan->setting.counts = (struct fleet_counts){0};
            plan->marked_ms = monotonic_ms();
        }
        plan->line.size = 0;
    }
}

static bool parse_option(int letter, struct plan *plan, struct error *error)
{
    switch (letter) {
    case 'n':
        return parse_integer(optarg, 1, NODES_MAX, &plan->n_nodes, error);
    case 'g':
        return parse_integer(optarg, 1, NODE_GPUS_MAX, &plan->setting.gpus, error);
    case 'r':
        return parse_integer(optarg, 0, DAY_MS, &plan->setting.run_ms, error);
    case 'p':
        plan->pool = optarg;
        return true;
    case 'x':
        plan->prefix = optarg;
        return true;
    case 't':
        plan->setting.first_replica = optarg;
        return true;
    default:
        return REFUSE(error, "the options are not understood");
    }
}

static bool parse_plan(int argc, char **argv, struct plan *plan, struct arena *arena,
                       struct error *error)
{
    static const struct option options[] = {
        {"nodes", required_argument, NULL, 'n'},
        {"gpus", required_argument, NULL, 'g'},
        {"run-ms", required_argument, NULL, 'r'},
        {"pool", required_argument, NULL, 'p'},
        {"prefix", required_argument, NULL, 'x'},
        {"through", required_argument, NULL, 't'},
        {0},
    };
    for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;)
        if (!parse_option(letter, plan, error))
            return false;
    if (argc - optind != 1)
        return REFUSE(error, "give an administrator's configuration");
    if (!client_config_load(argv[optind], "", &plan->config, arena, error))
        return false;
    const char *first = plan->setting.first_replica;
    for (size_t i = 0; first && i < plan->config.n_replicas; i++)
        if (strcmp(first, plan->config.replicas[i]) == 0)
            return true;
    return !first || REFUSE(error, "%s lists no replica %s", argv[optind], first);
}

static void raise_descriptor_limit(int64_t nodes)
{
    struct rlimit limit = {0};
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    if (limit.rlim_max < (rlim_t)nodes + SPARE_DESCRIPTORS || setrlimit(RLIMIT_NOFILE, &limit))
        log_fatal("%" PRId64 " nodes need as many open files: raise `ulimit -Hn`", nodes);
}

int main(int argc, char **argv)
{
    static struct plan plan = {.pool = "",
                               .prefix = "fleet-",
                               .n_nodes = 1,
                               .setting = {.gpus = 8, .run_ms = RUNS_UNTIL_STOPPED}};
    static struct arena arena;
    struct fleet_setting *setting = &plan.setting;
    struct error error;
    if (!parse_plan(argc, argv, &plan, &arena, &error)) {
        fprintf(stderr, "allot-fleet: %s\n%s", error.message, usage);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit(plan.n_nodes);
    setting->loop = uv_default_loop();
    setting->config = &plan.config;
    setting->network = network_open(setting->loop, NULL, &error);
    if (!setting->network)
        log_fatal("%s", error.message);
    plan.input.data = &plan;
    if (uv_poll_init(setting->loop, &plan.input, STDIN_FILENO) ||
        uv_poll_start(&plan.input, UV_READABLE, on_input))
        log_fatal("standard input must be a pipe or a terminal");

    plan.nodes = must_alloc((size_t)plan.n_nodes * sizeof *plan.nodes);
    enrol_all(&plan);
    puts("enrolled");
    fflush(stdout);
    uv_timer_init(setting->loop, &plan.starter);
    plan.starter.data = &plan;
    uv_timer_start(&plan.starter, start_nodes, 0, 10);
    return uv_run(setting->loop, UV_RUN_DEFAULT);
}
