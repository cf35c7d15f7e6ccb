/* A real allot-executor, with mock replicas that say only what a test tells them to. They run while
 * the test waits. */
#ifndef ALLOT_TESTS_EXECUTOR_RIG_H
#define ALLOT_TESTS_EXECUTOR_RIG_H

#include "config/config.h"
#include "executor/record.h"
#include "tests/unit/scratch.h"
#include "tests/unit/unit.h"
#include "wire/channel.h"
#include "wire/messages.h"

enum { RIG_REPLICAS = 2, RIG_JOBS_MAX = 64, RIG_STREAMS_MAX = 8 };

/* What a reader has been sent. */
struct rig_stream {
    struct stream_request request;
    struct channel *channel;
    bool attached, ended;
    bool starts_paused;
    struct buffer out, err;
    struct buffer both; /* With "[out]" or "[err]" wherever the stream changes. */
    int last_tag;
    int64_t cursor;
    struct error end;
};

struct rig_replica {
    struct rig *rig;
    struct scratch_port port;
    struct listener *listener;
    bool stalled; /* Takes connections, and answers nothing. */
    int64_t hellos;
};

struct rig {
    struct scratch_path directory, spool;
    struct arena arena;
    uv_loop_t loop;
    uv_timer_t tick;
    struct network *network;
    struct rig_replica replicas[RIG_REPLICAS];
    VECTOR(struct rig_peer *) peers;

    struct executor_config config; /* Written at each start. */
    pid_t executor;

    /* The leader's state. A hello is sent every assignment whose job is not 0. */
    struct assignment assigned[RIG_JOBS_MAX];
    int64_t index, heartbeat_ms;
    struct rig_peer *session; /* The last to be welcomed, while it is connected. */
    struct node_join join;
    int64_t welcomes, heartbeats;
    struct report reports[RIG_JOBS_MAX]; /* The latest for each job. */

    /* The next `refusals` calls of this kind get this error. */
    int64_t refused_kind, refusals;
    enum error_code refusal;

    struct rig_stream streams[RIG_STREAMS_MAX];
    size_t n_streams;
};

/* For cmocka. The executor is not started, and must exit cleanly at the end if it is running. */
int rig_setup(void **state);
int rig_teardown(void **state);
#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, rig_setup, rig_teardown)

/* Runs the mocks until the condition holds; only a hang fails. */
#define RIG_AWAIT(rig, condition)                                                                  \
    for (int64_t deadline_ = rig_deadline(); !(condition);)                                        \
    rig_turn((rig), deadline_, #condition)
int64_t rig_deadline(void);
void rig_turn(struct rig *rig, int64_t deadline_ms, const char *what);

/* Starts the executor; the second also waits for its welcome. */
void rig_spawn(struct rig *rig);
void rig_start(struct rig *rig);
void rig_stop(struct rig *rig, int signal);

/* Runs a second allot-executor on the same configuration, and returns its exit status. */
int rig_run(struct rig *rig, const char *flag);

/* An assignment of `sh -c COMMAND` in the rig's directory, to adjust and then send. */
struct assignment *rig_job(struct rig *rig, int64_t job, const char *command);
void rig_command(struct rig *rig, struct assignment *assignment, const char *const *arguments);
void rig_assign(struct rig *rig, struct assignment *assignment);
void rig_release(struct rig *rig, int64_t job);

/* Sends any message on the session. */
void rig_send(struct rig *rig, int64_t kind, const struct schema *schema, const void *body);
void rig_hang_up(struct rig *rig);
struct rig_replica *rig_session_replica(const struct rig *rig);

const struct report *rig_await_start(struct rig *rig, int64_t job);
const struct report *rig_await_end(struct rig *rig, int64_t job);

struct rig_stream *rig_stream(struct rig *rig, int64_t job, int64_t cursor, bool follow);
/* All of the job's output so far. */
struct rig_stream *rig_output(struct rig *rig, int64_t job);

/* Files are named from the rig's directory. The executor's is "log". A missing one reads as "". */
const char *rig_read(struct rig *rig, const char *name);
void rig_write(struct rig *rig, const char *name, const char *text);
bool rig_has(struct rig *rig, const char *name, const char *part);

/* The process whose pid a job writes to this file, as a line. */
struct process rig_await_pid(struct rig *rig, const char *name);
bool rig_is_alive(struct process process);

struct record rig_record(struct rig *rig, int64_t job);

/* For a job's shell: carries on once the test writes the file "go". */
#define UNTIL_GO "while [ ! -e go ]; do sleep 0.02; done"

#endif
