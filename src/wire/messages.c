#include "wire/messages.h"

#include "wire/codec.h"

static const struct field message_fields[] = {
    FIELD(1, message, kind),     FIELD(2, message, call),
    FIELD(3, message, body),     FIELD(4, message, request_id),
    FIELD(5, message, stale),    FIELD(6, message, code),
    FIELD(7, message, text),     FIELD(8, message, replicas_ms),
    FIELD(9, message, token),    FIELD(10, message, copies),
    FIELD(11, message, refusal), FIELD(12, message, refused_ago_ms),
};
SCHEMA(message);

static const struct field replica_list_fields[] = {
    FIELD(1, replica_list, replicas_ms),
    LIST(2, replica_list, addresses),
};
SCHEMA(replica_list);

static const struct field fellow_fields[] = {
    FIELD(1, fellow, node),
    FIELD(2, fellow, host),
    FIELD(3, fellow, milli_gpus),
    FIELD(4, fellow, milli_cpus),
};
static SCHEMA(fellow);

static const struct field assignment_fields[] = {
    FIELD(1, assignment, job),
    FIELD(2, assignment, attempt),
    FIELD(3, assignment, index),
    FIELD(4, assignment, rank),
    FIELD(5, assignment, nodes),
    LIST(6, assignment, devices),
    FIELD(7, assignment, milli_gpus),
    FIELD(8, assignment, milli_cpus),
    FIELD(9, assignment, memory_mib),
    FIELD(10, assignment, min_runtime_ms),
    FIELD(11, assignment, grace_ms),
    FIELD(12, assignment, time_limit_ms),
    FIELD(13, assignment, stop),
    FIELD(14, assignment, started),
    FIELD(15, assignment, master_host),
    FIELD(16, assignment, master_port),
    FIELD(17, assignment, name),
    FIELD(18, assignment, budget),
    FIELD(19, assignment, user),
    FIELD(20, assignment, unix_user),
    FIELD(21, assignment, launch, .schema = &launch_schema),
    FIELD(22, assignment, environment),
    FIELD(23, assignment, script),
    FIELD(24, assignment, array),
    FIELD(25, assignment, array_index),
    FIELD(26, assignment, kill_in_ms),
    FIELD(27, assignment, gpu_memory_mib),
    FIELD(28, assignment, pool),
    FIELD(29, assignment, job_milli_gpus),
    FIELD(30, assignment, option),
    LIST(31, assignment, fellows, .schema = &fellow_schema),
    FIELD(32, assignment, first_ended),
};
SCHEMA(assignment);

static const struct field welcome_fields[] = {
    FIELD(1, welcome, index),
    FIELD(2, welcome, heartbeat_ms),
    FIELD(3, welcome, spread_ms),
};
SCHEMA(welcome);

static const struct field gpu_sample_fields[] = {
    FIELD(1, gpu_sample, utilisation),
    FIELD(2, gpu_sample, memory_mib_used),
    FIELD(3, gpu_sample, idle_ms),
    FIELD(4, gpu_sample, broken),
};
static SCHEMA(gpu_sample);

static const struct field heartbeat_fields[] = {
    FIELD(1, heartbeat, checkup, .schema = &checkup_schema),
    LIST(2, heartbeat, gpus, .schema = &gpu_sample_schema),
};
SCHEMA(heartbeat);

static const struct field care_order_fields[] = {
    FIELD(1, care_order, at_ms),
    FIELD(2, care_order, repairs),
};
SCHEMA(care_order);

static const struct field stream_request_fields[] = {
    FIELD(1, stream_request, job),    FIELD(2, stream_request, attempt),
    FIELD(3, stream_request, rank),   FIELD(4, stream_request, cursor),
    FIELD(5, stream_request, follow), FIELD(6, stream_request, purpose),
    FIELD(7, stream_request, lines),
};
SCHEMA(stream_request);

static const struct field stream_dial_fields[] = {
    FIELD(1, stream_dial, token),
    FIELD(2, stream_dial, address),
    FIELD(3, stream_dial, request, .schema = &stream_request_schema),
};
SCHEMA(stream_dial);

static const struct field stream_data_fields[] = {
    FIELD(1, stream_data, data),
    FIELD(2, stream_data, is_stderr),
    FIELD(3, stream_data, cursor),
};
SCHEMA(stream_data);

static const struct field stream_place_fields[] = {
    FIELD(1, stream_place, cursor),
    FIELD(2, stream_place, skip),
    FIELD(3, stream_place, lines),
};
SCHEMA(stream_place);

void message_encode(struct buffer *out, struct message message, const struct schema *schema,
                    const void *body)
{
    struct buffer encoded = {0};
    if (schema) {
        codec_encode(&encoded, schema, body);
        message.body = buffer_bytes(&encoded);
    }
    codec_encode(out, &message_schema, &message);
    buffer_close(&encoded);
}

/* Moves past a field's number and a value of 0 or more. -1 if they are not there. */
static int64_t peek_field(const uint8_t **at, uint8_t number)
{
    enum { FIXED_MAX = 0x7f, UINT_8 = 0xcc, UINT_64 = 0xcf };
    uint8_t found = *(*at)++, form = *(*at)++;
    if (found != number || (form > FIXED_MAX && (form < UINT_8 || form > UINT_64)))
        return -1;
    if (form <= FIXED_MAX)
        return form;
    uint64_t value = 0;
    for (int left = 1 << (form - UINT_8); left; left--)
        value = value << 8 | *(*at)++;
    return value > INT64_MAX ? -1 : (int64_t)value;
}

int64_t message_peek_call(struct bytes head)
{
    enum { SMALL_MAP = 0x80 };
    ALLOT_ASSERT(head.size >= PEEKED_BYTES);
    const uint8_t *at = head.data + 1;
    if ((head.data[0] & 0xf0) != SMALL_MAP || peek_field(&at, 1) < 0)
        return 0;
    return max_i64(peek_field(&at, 2), 0);
}
