#include "wire/entry.h"

static const struct field entry_command_fields[] = {
    FIELD(1, entry_command, type),        FIELD(2, entry_command, actor),
    FIELD(3, entry_command, nonce),       FIELD(4, entry_command, request_id),
    FIELD(5, entry_command, fingerprint), FIELD(6, entry_command, entropy),
    FIELD(7, entry_command, body),        FIELD(8, entry_command, copies),
    FIELD(9, entry_command, refusal),
};
SCHEMA(entry_command);

static const struct field entry_fields[] = {
    FIELD(1, entry, format),
    FIELD(2, entry, time_ms),
    LIST(3, entry, commands, .schema = &entry_command_schema),
};
SCHEMA(entry);
