/* allot-flood: offers a cluster more than it can take, and never backs off. docs/scale.md gives the
 * method. */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/histogram.h"
#include "base/log.h"
#include "base/system.h"
#include "base/units.h"
#include "client/client.h"
#include "wire/channel.h"
#include "wire/codec.h"
#include "wire/views.h"

enum {
    WINDOW_MAX = 1 << 16,
    DIAL_MS = 30 * 1000,
    DRAIN_MS = 20 * 1000,
    TICK_MS = 10,
    REDIAL_MS = 200,
};

static const char usage[] =
    "usage: allot-flood CLIENT.YAML... [--connections N] [--window N] [--duration-ms N]\n"
    "                   [--bytes N] [--array N] [--list] [--deaf] [--paced]\n"
    "The connections are shared among the users, and among each one's replicas. Each keeps\n"
    "--window requests unanswered: submissions to the budget `bench` with an environment of\n"
    "--bytes, or with --list, listings. With --deaf it reads nothing, and with --paced it waits\n"
    "for up to 10 ms between an answer and the next request.\n";

struct connection {
    struct flood *flood;
    struct credential credential;
    const char *address;
    struct channel *channel;
    bool is_open;
    int64_t closed_ms;
    /* A call's number gives its place in the window. */
    int64_t round, unanswered;
    int64_t *sent_ms;
};

struct flood {
    int64_t n_connections, window, duration_ms, bytes, n_array;
    bool lists, is_deaf, is_paced;
    struct network *network;
    VECTOR(struct connection) connections;
    struct histogram accepted_ms, busy_ms;
    int64_t until_ms, requests;
    struct request_id run;
    char *environment;
    int64_t *array;
    struct buffer frame;
    struct arena arena, scratch;
};

/* No two environments are alike, so the cluster cannot store one for all. */
static void encode_submission(struct flood *flood, struct message message)
{
    static const char *arguments[] = {"true"};
    char id[64];
    int size = snprintf(id, sizeof id, "%s-%012" PRId64, flood->run.text, flood->requests);
    memcpy(flood->environment + 2, id, (size_t)size);
    struct submit submit = {.budget = "bench",
                            .milli_gpus = WHOLE_GPU,
                            .min_runtime_ms = MINUTE_MS,
                            .launch = {arguments, 1, .directory = "/"},
                            .environment = {(uint8_t *)flood->environment, (size_t)flood->bytes},
                            .array = flood->array,
                            .n_array = (size_t)flood->n_array};
    message.kind = COMMAND_SUBMIT;
    message.request_id = id;
    message_encode(&flood->frame, message, &submit_schema, &submit);
}

static void send_request(struct connection *connection, int64_t place)
{
    struct flood *flood = connection->flood;
    struct message message = {QUERY_JOBS, .call = ++connection->round * WINDOW_MAX + place};
    int64_t now_ms = monotonic_ms();
    if (now_ms >= flood->until_ms)
        return;
    flood->frame.size = 0;
    if (!flood->lists)
        encode_submission(flood, message);
    else
        message_encode(&flood->frame, message, &jobs_query_schema, &(struct jobs_query){0});
    channel_send(connection->channel, buffer_bytes(&flood->frame));
    connection->sent_ms[place] = now_ms;
    connection->unanswered++;
    flood->requests++;
}

static void fill_window(struct connection *connection)
{
    for (int64_t place = 0; place < connection->flood->window; place++)
        send_request(connection, place);
}

static void on_opened(void *context, struct channel *channel)
{
    struct connection *connection = context;
    connection->is_open = true;
    fill_window(connection);
    channel_pause(channel, connection->flood->is_deaf);
}

static void on_closed(void *context, struct channel *channel, const struct error *why)
{
    (void)channel, (void)why;
    struct connection *connection = context;
    connection->channel = NULL;
    connection->is_open = false;
    connection->unanswered = 0;
    connection->closed_ms = monotonic_ms();
}

static void on_frame(void *context, struct channel *channel, struct bytes frame)
{
    struct connection *connection = context;
    struct flood *flood = connection->flood;
    struct message reply;
    struct error error;
    arena_reset(&flood->scratch);
    if (!codec_decode(frame, &message_schema, CODEC_LENIENT, &reply, &flood->scratch, &error))
        log_fatal("%s", error.message);
    if (reply.kind == MESSAGE_WORKING)
        return;
    if (reply.kind == MESSAGE_RESET || reply.code == ERROR_UNAVAILABLE) {
        channel_close(channel);
        on_closed(context, NULL, NULL);
        return;
    }
    int64_t place = reply.call % WINDOW_MAX;
    if (!reply.call || place >= flood->window || (reply.code && reply.code != ERROR_BUSY))
        log_fatal("an answer that was not expected: %s", reply.text);
    histogram_add(reply.code ? &flood->busy_ms : &flood->accepted_ms,
                  monotonic_ms() - connection->sent_ms[place], &flood->arena);
    connection->unanswered--;
    if (!flood->is_paced)
        send_request(connection, place);
}

static void print_times(const char *name, const struct histogram *histogram)
{
    int64_t count = histogram->count;
    printf("\"%s\": %" PRId64 ", \"%s_p50_ms\": %" PRId64 ", \"%s_p99_ms\": %" PRId64 ", ", name,
           count, name, count ? histogram_at(histogram, (count - 1) / 2) : 0, name,
           count ? histogram_at(histogram, (count * 99 + 99) / 100 - 1) : 0);
}

static void print_and_exit(const struct flood *flood)
{
    int64_t accepted = flood->accepted_ms.count;
    int64_t jobs_each = flood->lists ? 0 : max_i64(flood->n_array, 1);
    putchar('{');
    print_times("accepted", &flood->accepted_ms);
    print_times("busy", &flood->busy_ms);
    printf("\"jobs\": %" PRId64 ", \"unanswered_jobs\": %" PRId64 "}\n", accepted * jobs_each,
           (flood->requests - accepted - flood->busy_ms.count) * jobs_each);
    _exit(fflush(stdout) != 0);
}

static void tick(uv_timer_t *timer)
{
    static const struct channel_hooks hooks = {
        .opened = on_opened, .frame = on_frame, .closed = on_closed};
    struct flood *flood = timer->data;
    int64_t now_ms = monotonic_ms(), awaited = 0;
    for (size_t i = 0; i < flood->connections.count; i++) {
        struct connection *one = &flood->connections.items[i];
        if (one->is_open && !one->unanswered)
            fill_window(one);
        if (!one->channel && now_ms < flood->until_ms && now_ms - one->closed_ms >= REDIAL_MS) {
            one->channel = channel_dial(flood->network, one->address, &one->credential,
                                        PROTOCOL_CLIENT, DIAL_MS);
            channel_adopt(one->channel, &hooks, one, REPLY_BYTES_MAX);
        }
        awaited += flood->is_deaf ? 0 : one->unanswered;
    }
    if (now_ms >= flood->until_ms + (awaited ? DRAIN_MS : 0))
        print_and_exit(flood);
}

static bool add_user(struct flood *flood, const char *path, int64_t count, struct error *error)
{
    struct client_config config;
    struct connection one = {.flood = flood};
    if (!client_config_load(path, "", &config, &flood->arena, error) ||
        !credential_parse(config.identity, config.key, &one.credential, error))
        return false;
    for (int64_t i = 0; i < count; i++) {
        one.address = config.replicas[flood->connections.count % config.n_replicas];
        one.sent_ms = ARENA_NEW(&flood->arena, int64_t, (size_t)flood->window);
        VECTOR_PUSH(&flood->connections, one);
    }
    return true;
}

static bool parse_option(int letter, struct flood *flood, struct error *error)
{
    flood->lists |= letter == 'l';
    flood->is_deaf |= letter == 'f';
    flood->is_paced |= letter == 'p';
    switch (letter) {
    case 'c':
        return parse_integer(optarg, 1, 100000, &flood->n_connections, error);
    case 'w':
        return parse_integer(optarg, 1, WINDOW_MAX, &flood->window, error);
    case 'd':
        return parse_integer(optarg, 1, 10 * MINUTE_MS, &flood->duration_ms, error);
    case 'b':
        return parse_integer(optarg, 100, 1000000, &flood->bytes, error);
    case 'a':
        return parse_integer(optarg, 1, 10000, &flood->n_array, error);
    default:
        return letter != '?' || REFUSE(error, "the options are not understood");
    }
}

static bool parse_flood(int argc, char **argv, struct flood *flood, struct error *error)
{
    static const struct option options[] = {
        {"connections", required_argument, NULL, 'c'},
        {"window", required_argument, NULL, 'w'},
        {"duration-ms", required_argument, NULL, 'd'},
        {"bytes", required_argument, NULL, 'b'},
        {"array", required_argument, NULL, 'a'},
        {"list", no_argument, NULL, 'l'},
        {"deaf", no_argument, NULL, 'f'},
        {"paced", no_argument, NULL, 'p'},
        {0},
    };
    for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;)
        if (!parse_option(letter, flood, error))
            return false;
    for (int i = optind; i < argc; i++)
        if (!add_user(flood, argv[i], divide_up(flood->n_connections, argc - optind), error))
            return false;
    return optind < argc || REFUSE(error, "give a user's configuration");
}

static void prepare_requests(struct flood *flood)
{
    flood->run = request_id_make();
    flood->environment = ARENA_NEW(&flood->arena, char, (size_t)flood->bytes);
    memset(flood->environment, 'x', (size_t)flood->bytes - 1);
    flood->environment[1] = '=';
    flood->array = ARENA_NEW(&flood->arena, int64_t, (size_t)flood->n_array);
    for (int64_t i = 0; i < flood->n_array; i++)
        flood->array[i] = i;
}

int main(int argc, char **argv)
{
    static struct flood flood = {
        .n_connections = 1, .window = 1, .duration_ms = SECOND_MS, .bytes = 200};
    struct error error;
    if (!parse_flood(argc, argv, &flood, &error)) {
        fprintf(stderr, "allot-flood: %s\n%s", error.message, usage);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    prepare_requests(&flood);
    flood.network = network_open(uv_default_loop(), NULL, &error);
    if (!flood.network)
        log_fatal("%s", error.message);
    uv_timer_t timer = {.data = &flood};
    flood.until_ms = monotonic_ms() + flood.duration_ms;
    uv_timer_init(uv_default_loop(), &timer);
    uv_timer_start(&timer, tick, 0, TICK_MS);
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
