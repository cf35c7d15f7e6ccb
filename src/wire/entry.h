/* One entry of the Raft log: a time stamp and a batch of commands, which may be empty. */
#ifndef ALLOT_WIRE_ENTRY_H
#define ALLOT_WIRE_ENTRY_H

#include "base/schema.h"

/* The rules by which entries are applied. A replica stops at an entry with a higher number. */
enum { ENTRY_FORMAT = 1 };

/* As struct command, with its body encoded. */
struct entry_command {
    int64_t type, actor, nonce;
    const char *request_id;
    int64_t fingerprint, entropy;
    struct bytes body;
    int64_t copies, refusal;
};

struct entry {
    int64_t format;
    int64_t time_ms;
    const struct entry_command *commands;
    size_t n_commands;
};

extern const struct schema entry_command_schema, entry_schema;

#endif
