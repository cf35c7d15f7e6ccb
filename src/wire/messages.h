/* The client protocol: each frame is one `struct message`. docs/protocol.md tells the conversation.
 */
#ifndef ALLOT_WIRE_MESSAGES_H
#define ALLOT_WIRE_MESSAGES_H

#include "base/buffer.h"
#include "core/commands.h"

enum { REQUEST_BYTES_MAX = 4 << 20, REPLY_BYTES_MAX = 64 << 20 };

/* Below 256, a kind is an enum command_type, answered with a receipt. Each names its body and
 * reply.
 */
enum message_kind {
    QUERY_JOBS = 256,      /* jobs_query -> jobs_page */
    QUERY_JOB = 257,       /* job_query -> job_view */
    QUERY_BUDGETS = 258,   /* budgets_query -> budgets_view */
    QUERY_POOLS = 259,     /* empty -> pools_view */
    QUERY_NODES = 260,     /* nodes_query -> nodes_view */
    QUERY_CLUSTER = 261,   /* empty -> cluster_view */
    QUERY_LEDGER = 262,    /* ledger_query -> ledger_page */
    QUERY_WHY = 263,       /* job_query -> why_view */
    QUERY_DRY_RUN = 264,   /* submit -> why_view */
    QUERY_DIGEST = 265,    /* digest_query -> digest_page */
    QUERY_USERS = 266,     /* users_query -> users_page */
    QUERY_REHEARSAL = 267, /* rehearsal_query -> rehearsal_view */
    QUERY_DRILL = 268,     /* empty -> drill, in core/drill.h */
    QUERY_BACKUP = 269,    /* backup_query -> backup_page, in backup.h */
    QUERY_UPKEEP = 270,    /* empty -> upkeep_view, in upkeep.h */
    QUERY_USAGE = 271,     /* usage_query -> usage_view */
    QUERY_OWED = 272,      /* owed_query -> owed_view */
    QUERY_WINDOWS = 273,   /* empty -> windows_view */
    QUERY_WORKLOAD = 274,  /* workload_query -> workload_page */
    QUERY_ACTIVITY = 275,  /* activity_query -> activity_view, in board_views.h */
    QUERY_TIMELINE = 276,  /* timeline_query -> timeline_view */
    QUERY_BOOKINGS = 277,  /* bookings_query -> bookings_view, in booking_views.h */
    QUERY_OFFER = 278,     /* reserve -> offer_view */
    QUERY_TOKENS = 279,    /* tokens_query -> tokens_view, in tokens.h */

    /* From a client or an executor. */
    MESSAGE_PING = 512,        /* empty -> empty, from the replica dialled, leader or not */
    MESSAGE_HELLO = 513,       /* node_join -> welcome, after an ASSIGN for each of its attempts */
    MESSAGE_HEARTBEAT = 514,   /* heartbeat -> care_order, from the leader */
    MESSAGE_STREAM_OPEN = 515, /* stream_request -> empty, once the node has attached */
    MESSAGE_STREAM_ATTACH = 516, /* stream_dial, with only its token; no reply */
    MESSAGE_VITALS = 517,        /* empty -> vitals, from the replica dialled */
    MESSAGE_SILENCE = 518,       /* drill_step -> empty, from the replica dialled */
    MESSAGE_CENSUS = 519,        /* census, in core/claim.h; no reply */
    MESSAGE_EPOCH = 520, /* epoch_notice -> empty, from the replica dialled; or from a leader */

    /* From a replica. */
    MESSAGE_REPLY = 768,
    MESSAGE_RESET = 769,   /* The leader changed: send again whatever is unanswered, or a HELLO. */
    MESSAGE_ASSIGN = 770,  /* assignment */
    MESSAGE_RELEASE = 771, /* assignment, with only its job, attempt and index */
    MESSAGE_STREAM_DIAL = 772, /* stream_dial */
    MESSAGE_REPLICAS = 773,    /* replica_list, to an asker whose `replicas_ms` is older */
    MESSAGE_KEY = 774,         /* key_notice */
    MESSAGE_WORKING = 775,     /* empty, from a replica that is too busy to answer a ping */

    /* Between the ends of a stream. */
    MESSAGE_STREAM_DATA = 1024,  /* stream_data */
    MESSAGE_STREAM_END = 1025,   /* empty; `code` and `text` say if it is an error */
    MESSAGE_STREAM_PLACE = 1026, /* stream_place */
    /* Those of a console; wire/console.h has the struct of each name. */
    MESSAGE_CONSOLE_JOIN = 1027,
    MESSAGE_CONSOLE_START = 1028,
    MESSAGE_CONSOLE_DATA = 1029,
    MESSAGE_CONSOLE_WISH = 1030,
    MESSAGE_CONSOLE_STATE = 1031,
};

struct message {
    int64_t kind;
    int64_t call;           /* Chosen by the asker, above 0, and repeated in the reply. */
    struct bytes body;      /* The encoding of the kind's struct. */
    const char *request_id; /* Of a user's command: makes a retry safe. */
    bool stale;             /* Of a query: the replica dialled answers from its own state. */
    int64_t code;           /* Of a reply: an enum error_code. */
    const char *text;       /* The error's message. */
    int64_t replicas_ms;    /* Of a request: that of the asker's replica_list, 1 for none, 0 for no
                               interest. */
    /* Of a request that came over HTTP: the id of its token, which the leader checks is still in
     * force; or -1 if the request itself spends it. */
    int64_t token;
    int64_t copies; /* Of a command: an enum copies. */
    /* ERROR_OUTDATED gives a refusal's number and age. The command sent again repeats the first. */
    int64_t refusal, refused_ago_ms;
};

/* Where the replicas are, since they last changed. */
struct replica_list {
    int64_t replicas_ms;
    const char **addresses;
    size_t n_addresses;
};

/* One of a gang's nodes, and the job's share of it. */
struct fellow {
    const char *node, *host;
    int64_t milli_gpus, milli_cpus;
};

/* One node's member of an attempt. */
struct assignment {
    int64_t job, attempt;
    int64_t
        index; /* Of the log when this was sent. Ignore anything older than what you have seen. */
    int64_t rank, nodes;
    const int64_t *devices; /* The node's GPU numbers. */
    size_t n_devices;
    int64_t milli_gpus, milli_cpus, memory_mib; /* On this node. */
    int64_t min_runtime_ms, grace_ms, time_limit_ms;
    /* An enum outcome; if not OUTCOME_NONE, send the notice. The executor holds back one that
     * outcome_awaits_protection until the minimum runtime has passed on its own clock. */
    int64_t stop;
    bool started; /* Its start is on record, so a node that does not know it reports it lost. */
    const char *master_host;
    int64_t
        master_port; /* 0 for rank 0, which chooses it. The other ranks are assigned afterwards. */
    const char *name, *budget, *user, *unix_user;
    struct launch launch;
    struct bytes environment, script;
    int64_t array, array_index; /* The id of its array's first job, or 0; and its own index. */
    int64_t kill_in_ms; /* If not 0, its node is going, and its grace ends then at the latest. */
    int64_t gpu_memory_mib; /* What it may use of each GPU; 0 if that is not known. */
    const char *pool;
    int64_t job_milli_gpus; /* On all its nodes. */
    int64_t option;         /* Which of the job's, from 0. */
    /* With the launcher `once`. Rank 0 is told every node, by rank, and the others that it has
     * ended, whereupon they kill what is left. */
    const struct fellow *fellows;
    size_t n_fellows;
    bool first_ended;
};

/* The ASSIGNs since the HELLO were all of the node's attempts: kill and forget any other. */
struct welcome {
    int64_t index;
    int64_t heartbeat_ms;
    /* How long the replicas need to let all the cluster's nodes back in. An executor spreads its
     * dials over this, and is that much more patient. */
    int64_t spread_ms;
};

struct gpu_sample {
    int64_t utilisation;     /* Per cent; -1 if that is not known. */
    int64_t memory_mib_used; /* Likewise. */
    int64_t idle_ms;
    bool broken;
};

struct heartbeat {
    struct checkup checkup;
    const struct gpu_sample *gpus; /* By number; none if they are pretend. */
    size_t n_gpus;
};

/* Tells a node to forget its faults and check itself again. Repeated until a checkup answers it. */
struct care_order {
    int64_t at_ms; /* Names the order; 0 is none. */
    bool repairs;  /* It runs its repair command first. */
};

extern const struct schema heartbeat_schema, care_order_schema;

enum stream_purpose {
    STREAM_OUTPUT,
    STREAM_TAIL,    /* Only one stream_place: where the last `lines` of the output begin. */
    STREAM_CONSOLE, /* A conversation with the member's shim. */
};

/* Asks for something of one member. */
struct stream_request {
    int64_t job, attempt, rank;
    int64_t cursor;  /* 0, or from the last stream_data, to resume. */
    bool follow;     /* Go on until the member has ended. */
    int64_t purpose; /* An enum stream_purpose. */
    int64_t lines;
};

enum { STREAM_FRAME_BYTES_MAX = 128 << 10 }; /* From the client of a stream. */

/* Tells an executor to dial `address`, send MESSAGE_STREAM_ATTACH, and then serve the request. */
struct stream_dial {
    int64_t token;
    const char *address;
    struct stream_request request;
};

struct stream_data {
    struct bytes data;
    bool is_stderr;
    int64_t cursor; /* Where to resume after this. Only the executor interprets it. */
};

struct stream_place {
    int64_t cursor, skip; /* Read from the cursor, and drop this many bytes. */
    int64_t lines;        /* Fewer than were asked for if that is all. */
};

extern const struct schema replica_list_schema;
extern const struct schema message_schema, assignment_schema, welcome_schema, stream_request_schema,
    stream_dial_schema, stream_data_schema, stream_place_schema;

/* Adds a frame's contents to `out`: the message, with `body` encoded into it if there is a schema.
 */
void message_encode(struct buffer *out, struct message message, const struct schema *schema,
                    const void *body);

enum { PEEKED_BYTES = 32 };

/* The `call` of a message of which at least that much has come, or 0 unless it begins with its
 * `kind` and `call`, as the encoder's do. */
int64_t message_peek_call(struct bytes head);

#endif
