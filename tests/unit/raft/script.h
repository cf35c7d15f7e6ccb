/* Replica 1 of three is real, and a test plays the other two. Its log starts after index 1. */
#ifndef ALLOT_TESTS_SCRIPT_H
#define ALLOT_TESTS_SCRIPT_H

#include "tests/unit/unit.h"

#include "raft/packet.h"
#include "tests/unit/raft/world.h"

enum { COMMAND = 1, ENTRIES_MAX = 16 };

extern struct world world; /* Each test program defines it. */
extern struct world_node *const node;

bool try_tell(int64_t from, struct packet packet, struct error *error);
void tell(int64_t from, struct packet packet);

/* The last packet of this kind that it sent to the member, or one of kind 0. */
struct packet last_sent(int64_t to, enum packet_kind kind);
void sync_disk(void);

/* From the leader of `term`: `count` entries of that term. */
void append(int64_t from, int64_t term, int64_t after, int64_t after_term, size_t count,
            int64_t commit);
int64_t term(void);
int64_t applied(void);
void acknowledge(int64_t from, int64_t index);
struct packet campaign(void);
void grant(int64_t vote_term, bool pre_vote);
void elect(void);

/* It is elected, and commits its first entry. */
void take_office(void);

int set_up(void **state);
int tear_down(void **state);

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

#endif
