/* libraft, and every way in which its versions 0.15.0, 0.18.1 and 0.22.1 differ for us. */
#ifndef ALLOT_RAFT_LIBRAFT_H
#define ALLOT_RAFT_LIBRAFT_H

#include <raft.h>

#if !defined(RAFT_VERSION_NUMBER)
#define LIBRAFT_MINOR 15
#elif RAFT_VERSION_MAJOR == 1 && RAFT_VERSION_MINOR == 17 /* What 0.18.1 calls itself. */
#define LIBRAFT_MINOR 18
#elif RAFT_VERSION_MAJOR == 0 && RAFT_VERSION_MINOR >= 22
#define LIBRAFT_MINOR RAFT_VERSION_MINOR
#else
#error "Allot supports libraft 0.15, 0.18.1 and 0.22"
#endif

enum {
    /* A leader counts replicas only for its own last stored entry, and ignores that one's term. */
    LIBRAFT_COMMITS_ONLY_LAST_STORED = LIBRAFT_MINOR < 18,
    /* A leader aborts on a rejection that contradicts what the follower acknowledged before. */
    LIBRAFT_ASSERTS_ON_REJECTIONS = LIBRAFT_MINOR >= 22,
};

#if LIBRAFT_MINOR < 22
#define RAFT_APPEND_ENTRIES RAFT_IO_APPEND_ENTRIES
#define RAFT_APPEND_ENTRIES_RESULT RAFT_IO_APPEND_ENTRIES_RESULT
#define RAFT_REQUEST_VOTE RAFT_IO_REQUEST_VOTE
#define RAFT_REQUEST_VOTE_RESULT RAFT_IO_REQUEST_VOTE_RESULT
#define RAFT_INSTALL_SNAPSHOT RAFT_IO_INSTALL_SNAPSHOT
#define RAFT_TIMEOUT_NOW RAFT_IO_TIMEOUT_NOW
#endif

static inline bool libraft_is_pre_vote(const struct raft_request_vote_result *result)
{
#if LIBRAFT_MINOR < 18
    return result->pre_vote == raft_tribool_true;
#else
    return result->pre_vote;
#endif
}

static inline void libraft_set_pre_vote(struct raft_request_vote_result *result, bool pre_vote)
{
#if LIBRAFT_MINOR < 18
    result->pre_vote = TO_RAFT_TRIBOOL(pre_vote);
#else
    result->version = 2; /* The first that has the flag. */
    result->pre_vote = pre_vote;
#endif
}

/* Lifts limits that assume libraft's own storage and transport. */
static inline void libraft_lift_limits(struct raft *core)
{
#if LIBRAFT_MINOR >= 22
    raft_set_capacity_threshold(core, 0);
    raft_set_max_inflight_entries(core, 4096);
#else
    (void)core;
#endif
}

/* After a fatal error the older versions go quiet, where the newer abort. */
static inline bool libraft_has_failed(struct raft *core)
{
#if LIBRAFT_MINOR < 22
    return raft_state(core) == RAFT_UNAVAILABLE;
#else
    (void)core;
    return false;
#endif
}

#endif
