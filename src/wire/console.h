/* A console is the standard streams of one process in a job. Its shim holds them, and a client
 * speaks to the shim through any number of streams in turn. Every byte is numbered and kept until
 * the other end has taken it, so a broken stream loses and repeats nothing. docs/protocol.md tells
 * the conversation. */
#ifndef ALLOT_WIRE_CONSOLE_H
#define ALLOT_WIRE_CONSOLE_H

#include "wire/messages.h"

enum {
    CONSOLE_OF_JOB = 0, /* The terminal of a job that has one. Clients choose the other ids. */
    CONSOLE_FRAME_BYTES_MAX = STREAM_FRAME_BYTES_MAX,
    CONSOLE_PIECE_BYTES_MAX = 32 << 10,
    CONSOLE_WINDOW_BYTES = 256 << 10,
    CONSOLE_TERMINAL_WINDOW_BYTES = 32 << 10, /* Small, so that Ctrl-C soon shows. */
    CONSOLE_HELD_BYTES_MAX = 2 << 20,         /* With what is left when the process exits. */
};

/* Numbered as their descriptors are. A terminal has no LANE_ERR. */
enum console_lane { LANE_IN, LANE_OUT, LANE_ERR, LANES };

/* The client's first message on each stream. */
struct console_join {
    int64_t console;
    int64_t visitor; /* Random, and the same for all the streams of one client. */
    bool resume;     /* It has been answered before: create nothing, and displace nobody. */
};

/* Sent once a state shows that nothing is started. */
struct console_start {
    const char **arguments; /* None is the job's $SHELL. */
    size_t n_arguments;
    const char **environment; /* NAME=VALUE, over the job's. */
    size_t n_environment;
    const char *directory; /* From the job's. */
    bool terminal;
    int64_t rows, columns;
    int64_t patience_ms; /* Hang up after this long without a client; 0 is never. */
    bool takes_notice;   /* Its group gets the stop notice, and the warning of a time limit. */
};

struct console_data {
    int64_t lane, offset;
    struct bytes data;
    bool last;
};

/* These two say where one end stands, so only the latest matters. */
struct console_wish {
    int64_t out_taken, err_taken;
    int64_t rows, columns;
    int64_t signals, signal; /* How many have been sent, and the last. One is sent at a time. */
    bool ping;               /* Answer with a state. */
    bool leave;              /* Detach from the job's terminal, or hang up any other console. */
};

struct console_state {
    bool started;
    int64_t in_taken, signals;
    bool ended; /* The process has exited, and all its output precedes this. */
    int64_t exit_code;
    const char *failure; /* Why it could not run, or "". */
    bool with_job;       /* It was killed because the job ended. */
    int64_t age_ms;      /* Of the attempt, by the clock that guards its protection. */
    bool noticed;
    int64_t notice_ms; /* Its age at the stop notice. */
};

extern const struct schema console_join_schema, console_start_schema, console_data_schema,
    console_wish_schema, console_state_schema;

/* The sending end of a lane. Zero is empty. Add to `data`, which begins at the offset `start`. */
struct outbox {
    struct buffer data;
    int64_t start, taken, sent;
    bool closed, close_sent;
};

int64_t outbox_end(const struct outbox *outbox);

/* How much more fits in the window, up to one piece. */
size_t outbox_room(const struct outbox *outbox, int64_t window_bytes);

/* Frees what the other end has taken, but for its last `kept_bytes`. Any offset is safe. */
void outbox_acknowledge(struct outbox *outbox, int64_t taken, int64_t kept_bytes);

/* For a new stream: what has not been taken is to be sent again. */
void outbox_rewind(struct outbox *outbox);

/* The next piece to send, if there is one, and that it has been sent. */
bool outbox_peek(const struct outbox *outbox, enum console_lane lane, struct console_data *piece);
void outbox_advance(struct outbox *outbox, const struct console_data *piece);

/* The receiving end. Zero is empty. Take from the front of `data`. */
struct inbox {
    struct buffer data;
    int64_t received;
    int64_t missed; /* Bytes that the sender dropped, or that were overtaken by such a gap. */
    bool closed;
};

/* Ignores what it already has. False if the sender has overrun CONSOLE_HELD_BYTES_MAX. */
bool inbox_add(struct inbox *inbox, const struct console_data *piece);

static inline int64_t inbox_taken(const struct inbox *inbox)
{
    return inbox->received - (int64_t)inbox->data.size;
}

#endif
