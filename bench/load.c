/* allot-load: a closed-loop load generator, with one write in flight on each connection. Every
 * system is driven by this same program, so that none pays for a slower generator than another's.
 */
#include "bench/load.h"

#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/log.h"
#include "base/units.h"

enum { CONNECTIONS_MAX = 1024 };

static const char usage[] =
    "usage: allot-load allot|etcd TARGET [--connections N] [--duration-ms N] [--count N]\n"
    "                                    [--timeout-ms N]\n"
    "       allot-load allot|etcd TARGET --once NAME [--timeout-ms N]\n"
    "The target is a client.yaml for allot, and HOST:PORT for etcd. With --announce it prints a\n"
    "line once it has connected, and SIGINT ends the run early. --count ends it after that many\n"
    "writes, each connection's untimed first one included.\n";

static volatile sig_atomic_t is_interrupted;

static void interrupt(int number)
{
    (void)number;
    is_interrupted = true;
}

struct plan {
    const struct driver *driver;
    const char *target;
    const char *once; /* The name of the only write. */
    int64_t connections, duration_ms, timeout_ms, count;
    bool announces;
};

struct line {
    void *connection;
    bool is_pending;
    size_t writes;
    double began_s;
    /* Its part of what is polled, and the time at which it is resumed regardless. */
    size_t first_watched, n_watched;
    double due_s;
};

struct run {
    const struct plan *plan;
    struct line *lines;
    struct pollfd *watched;
    int64_t started, pending;
    double until_s; /* No line starts another write after this. */
    VECTOR(double) latencies_s;
};

static double seconds_by(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void start_write(struct run *run, struct line *line, double now_s)
{
    /* No two payloads are alike, so a system cannot store one for all. */
    char name[LOAD_NAME_BYTES_MAX], payload[LOAD_PAYLOAD_BYTES + 1];
    const char *once = run->plan->once, *kind = line->writes++ ? "load" : "warm";
    size_t size = (size_t)(once ? snprintf(name, sizeof name, "%s", once)
                                : snprintf(name, sizeof name, "%s-%td-%zu", kind, line - run->lines,
                                           line->writes));
    memset(payload, ' ', LOAD_PAYLOAD_BYTES);
    memcpy(payload + LOAD_PAYLOAD_BYTES - size, name, size + 1);
    struct error error;
    line->began_s = now_s;
    enum load_step step = run->plan->driver->start(line->connection, name, payload, &error);
    if (step == LOAD_FAILED)
        log_fatal("%s", error.message);
    line->is_pending = step == LOAD_PENDING;
    run->started++;
    run->pending++;
}

static void await_lines(struct run *run)
{
    size_t count = 0;
    int soonest_ms = INT_MAX;
    double now_s = seconds_by(CLOCK_MONOTONIC);
    for (struct line *line = run->lines; line < run->lines + run->plan->connections; line++) {
        if (!line->began_s)
            continue;
        int timeout_ms = 0;
        line->first_watched = count;
        line->n_watched =
            line->is_pending
                ? run->plan->driver->watch(line->connection, run->watched + count, &timeout_ms)
                : 0;
        line->due_s = now_s + timeout_ms / 1e3;
        count += line->n_watched;
        soonest_ms = (int)min_i64(soonest_ms, timeout_ms);
    }
    poll(run->watched, count, soonest_ms);
}

static void serve_line(struct run *run, struct line *line, double woken_s)
{
    bool is_ready = woken_s >= line->due_s;
    for (size_t i = 0; i < line->n_watched; i++)
        is_ready |= run->watched[line->first_watched + i].revents != 0;
    if (!is_ready)
        return;
    struct error error;
    enum load_step step =
        line->is_pending ? run->plan->driver->resume(line->connection, &error) : LOAD_ACKNOWLEDGED;
    if (step == LOAD_FAILED)
        log_fatal("%s", error.message);
    if (step == LOAD_PENDING)
        return;
    double now_s = seconds_by(CLOCK_MONOTONIC);
    VECTOR_PUSH(&run->latencies_s, now_s - line->began_s);
    line->began_s = 0;
    run->pending--;
    if (now_s < run->until_s && run->started < run->plan->count && !is_interrupted)
        start_write(run, line, now_s);
}

/* Starts a write on each line, and sees it and those that follow through. */
static void write_until(struct run *run, double until_s)
{
    run->until_s = until_s;
    run->latencies_s.count = 0;
    for (int64_t i = 0; i < run->plan->connections && run->started < run->plan->count; i++)
        start_write(run, &run->lines[i], seconds_by(CLOCK_MONOTONIC));
    while (run->pending) {
        await_lines(run);
        double woken_s = seconds_by(CLOCK_MONOTONIC);
        for (int64_t i = 0; i < run->plan->connections; i++)
            if (run->lines[i].began_s)
                serve_line(run, &run->lines[i], woken_s);
    }
}

static int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

/* By nearest rank. */
static double percentile_ms(const double *sorted_s, size_t count, size_t percent)
{
    ALLOT_ASSERT(sorted_s && count);
    return sorted_s[(count * percent + 99) / 100 - 1] * 1e3;
}

static void measure(struct run *run)
{
    if (run->plan->announces && signal(SIGINT, interrupt) != SIG_ERR && puts("connected") > 0)
        fflush(stdout);
    double began = seconds_by(CLOCK_MONOTONIC), cpu_before = seconds_by(CLOCK_PROCESS_CPUTIME_ID);
    write_until(run, began + (double)run->plan->duration_ms / 1e3);
    double elapsed = seconds_by(CLOCK_MONOTONIC) - began;
    double cpu = seconds_by(CLOCK_PROCESS_CPUTIME_ID) - cpu_before;

    double *sorted_s = run->latencies_s.items;
    size_t count = run->latencies_s.count;
    ALLOT_ASSERT(sorted_s);
    qsort(sorted_s, count, sizeof *sorted_s, compare_doubles);
    printf("{\"writes\": %zu, \"per_s\": %.1f, \"p50_ms\": %.3f, \"p99_ms\": %.3f, "
           "\"max_ms\": %.3f, \"generator_cores\": %.2f}\n",
           count, (double)count / elapsed, percentile_ms(sorted_s, count, 50),
           percentile_ms(sorted_s, count, 99), percentile_ms(sorted_s, count, 100), cpu / elapsed);
}

static void generate(const struct plan *plan)
{
    size_t count = (size_t)plan->connections;
    struct run run = {.plan = plan,
                      .lines = must_alloc(count * sizeof *run.lines),
                      .watched = must_alloc(count * LOAD_POLLFDS_MAX * sizeof *run.watched)};
    struct error error;
    for (size_t i = 0; i < count; i++)
        if (!(run.lines[i].connection = plan->driver->open(plan->target, plan->timeout_ms, &error)))
            log_fatal("%s", error.message);
    /* An untimed write, since a client may put off its handshake until it needs it. */
    write_until(&run, 0);
    if (!plan->once)
        measure(&run);
    for (size_t i = 0; i < count; i++)
        plan->driver->close(run.lines[i].connection);
    free(run.latencies_s.items);
    free(run.watched);
    free(run.lines);
}

static bool parse_option(int letter, struct plan *plan, struct error *error)
{
    switch (letter) {
    case 'c':
        return parse_integer(optarg, 1, CONNECTIONS_MAX, &plan->connections, error);
    case 'd':
        return parse_integer(optarg, 1, HOUR_MS, &plan->duration_ms, error);
    case 't':
        return parse_integer(optarg, 1, HOUR_MS, &plan->timeout_ms, error);
    case 'n':
        return parse_integer(optarg, 2, INT64_MAX, &plan->count, error);
    case 'a':
        plan->announces = true;
        return true;
    case 'o':
        plan->once = optarg;
        return strlen(optarg) < LOAD_NAME_BYTES_MAX || REFUSE(error, "the name is too long");
    default:
        return REFUSE(error, "the options are not understood");
    }
}

static bool parse_plan(int argc, char **argv, struct plan *plan, struct error *error)
{
    static const struct driver *const drivers[] = {&allot_driver, &etcd_driver};
    static const struct option options[] = {
        {"connections", required_argument, NULL, 'c'},
        {"duration-ms", required_argument, NULL, 'd'},
        {"timeout-ms", required_argument, NULL, 't'},
        {"count", required_argument, NULL, 'n'},
        {"announce", no_argument, NULL, 'a'},
        {"once", required_argument, NULL, 'o'},
        {0},
    };
    for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (!parse_option(letter, plan, error))
            return false;
    }
    if (argc - optind != 2)
        return REFUSE(error, "give a system and a target");
    plan->target = argv[optind + 1];
    plan->connections = plan->once ? 1 : min_i64(plan->connections, plan->count / 2);
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        if (strcmp(drivers[i]->name, argv[optind]) == 0)
            plan->driver = drivers[i];
    }
    return plan->driver || REFUSE(error, "there is no driver for %s", argv[optind]);
}

int main(int argc, char **argv)
{
    struct plan plan = {.connections = 1,
                        .duration_ms = SECOND_MS,
                        .timeout_ms = 10 * SECOND_MS,
                        .count = INT64_MAX};
    struct error error;
    if (!parse_plan(argc, argv, &plan, &error)) {
        fprintf(stderr, "allot-load: %s\n%s", error.message, usage);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    generate(&plan);
    return 0;
}
