#include "core/ledger.h"

#include "base/json.h"

void ledger_begin(struct state *state, const char *kind, const struct identity *actor)
{
    state->ledger_line.size = 0;
    buffer_add_byte(&state->ledger_line, '{');
    ledger_int(state, "seq", ++state->cluster.ledger_seq);
    ledger_int(state, "time_ms", state->cluster.now_ms);
    ledger_text(state, "kind", kind);
    if (actor)
        ledger_text(state, "by", actor->name);
}

void ledger_int(struct state *state, const char *key, int64_t value)
{
    json_write_key(&state->ledger_line, key);
    buffer_add_int(&state->ledger_line, value);
}

void ledger_bool(struct state *state, const char *key, bool value)
{
    json_write_key(&state->ledger_line, key);
    buffer_add_text(&state->ledger_line, value ? "true" : "false");
}

void ledger_text(struct state *state, const char *key, const char *value)
{
    json_write_key(&state->ledger_line, key);
    json_write_text(&state->ledger_line, value);
}

void ledger_decimal(struct state *state, const char *key, int64_t value, int64_t scale)
{
    json_write_key(&state->ledger_line, key);
    buffer_add_text(&state->ledger_line, value < 0 ? "null" : show_decimal(value, scale).text);
}

void ledger_attempt(struct state *state, const struct job *job)
{
    ledger_int(state, "job", job->id);
    ledger_int(state, "attempt", job->attempt->number);
    ledger_text(state, "budget", state_budget(state, job->budget)->path);
    ledger_text(state, "pool", state_pool(state, job->pool)->name);
    ledger_text(state, "user", state_identity(state, job->user)->name);
}

void ledger_end(struct state *state)
{
    char previous[DIGEST_HEX_SIZE];
    hex_encode(state->cluster.ledger_hash.bytes, DIGEST_BYTES, previous);
    ledger_text(state, "prev", previous);
    buffer_add_byte(&state->ledger_line, '}');

    struct blob line = {buffer_bytes(&state->ledger_line)};
    struct record_key key = record_key(RECORD_LEDGER, state->cluster.ledger_seq);
    state->cluster.ledger_hash = digest_of(line.data);
    state->archive->put(state->archive, &key, &blob_schema, &line);
}
