/* The queries behind the dashboard's pictures, and their answers. As in views.h, a view's members
 * are also its JSON fields. A `pool` of "" is the default pool, and amounts are in its unit. */
#ifndef ALLOT_WIRE_BOARD_VIEWS_H
#define ALLOT_WIRE_BOARD_VIEWS_H

#include "wire/views.h"

enum {
    ACTIVITY_POINTS_MAX = 240,
    TIMELINE_NODES_MAX = 64,
    TIMELINE_BERTHS_MAX = 32,      /* Of one node. */
    TIMELINE_PAST_BARS_MAX = 2048, /* Shared out evenly among a page's nodes. */
};

struct activity_query {
    const char *pool;
    int64_t since_ms; /* Cut to the last hour. */
};

/* Means, from this moment until the next point's. The last point is the present. */
struct activity_point {
    int64_t at_ms;
    double capacity, allocated, unallocated, waiting_jobs;
};

struct status_count {
    int64_t state; /* An enum node_status. */
    int64_t nodes;
};

struct activity_view {
    const char *pool;
    int64_t unit; /* An enum unit. */
    int64_t now_ms;
    int64_t began_ms; /* When the pool first had GPUs. */
    int64_t running_jobs, promised_jobs;
    const struct status_count *nodes; /* Of the states that any node is in. */
    size_t n_nodes;
    /* They begin late if the replica that answers has not been up for so long. */
    const struct activity_point *points;
    size_t n_points;
};

struct timeline_query {
    const char *pool;
    int64_t since_ms;
    const char *search; /* Only nodes with this in their names. */
    const char *after;  /* The last page's `next`. */
    int64_t limit;      /* 0 is the server's. */
};

enum bar_kind {
    BAR_ENDED,
    BAR_LIVE,
    BAR_PINNED,   /* Its room is being cleared. */
    BAR_PROMISED, /* A waiting job's promise. */
};

/* One job on one node. The times of the last two kinds are the latest that they can be. */
struct timeline_bar {
    int64_t kind;
    int64_t job, attempt;
    const char *name, *budget, *user;
    int64_t milli_size;     /* On this node. */
    const int64_t *devices; /* Empty until they are chosen. */
    size_t n_devices;
    bool allocated;
    int64_t start_ms, protected_until_ms;
    int64_t end_ms;  /* Of a live one, the latest that a stop, a drain or its time limit allows. */
    int64_t outcome; /* Of a live one, why it is being stopped. */
};

/* A booking's hold on one node. */
struct timeline_berth {
    int64_t booking;
    const char *name;
    const char *budget; /* "" for maintenance. */
    const char *reason;
    int64_t from_ms, until_ms;
};

struct timeline_row {
    const char *name;
    int64_t state; /* An enum node_status. */
    int64_t milli_size;
    const char *reason;  /* Of a drain, or else its fault. */
    int64_t empty_by_ms; /* For a drain or an eviction. */
    int64_t cut_ms;      /* Bars that ended by then were left out, for being too many. */
    const struct timeline_bar *bars;
    size_t n_bars;
    const struct timeline_berth *bookings;
    size_t n_bookings;
    bool interruptible;
};

struct timeline_view {
    const char *pool;
    int64_t unit; /* An enum unit. */
    int64_t now_ms;
    int64_t began_ms;                 /* As in activity_view. */
    int64_t matching, skipped;        /* Nodes: on all pages, and on those before this. */
    const struct timeline_row *nodes; /* Sorted by name. */
    size_t n_nodes;
    const char *next; /* "" after the last page. */
};

extern const struct schema activity_query_schema, activity_view_schema, timeline_query_schema,
    timeline_view_schema;

#endif
