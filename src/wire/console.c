#include "wire/console.h"

static const struct field console_join_fields[] = {
    FIELD(1, console_join, console),
    FIELD(2, console_join, visitor),
    FIELD(3, console_join, resume),
};
SCHEMA(console_join);

static const struct field console_start_fields[] = {
    LIST(1, console_start, arguments),    LIST(2, console_start, environment),
    FIELD(3, console_start, directory),   FIELD(4, console_start, terminal),
    FIELD(5, console_start, rows),        FIELD(6, console_start, columns),
    FIELD(7, console_start, patience_ms), FIELD(8, console_start, takes_notice),
};
SCHEMA(console_start);

static const struct field console_data_fields[] = {
    FIELD(1, console_data, lane),
    FIELD(2, console_data, offset),
    FIELD(3, console_data, data),
    FIELD(4, console_data, last),
};
SCHEMA(console_data);

static const struct field console_wish_fields[] = {
    FIELD(1, console_wish, out_taken), FIELD(2, console_wish, err_taken),
    FIELD(3, console_wish, rows),      FIELD(4, console_wish, columns),
    FIELD(5, console_wish, signals),   FIELD(6, console_wish, signal),
    FIELD(7, console_wish, ping),      FIELD(8, console_wish, leave),
};
SCHEMA(console_wish);

static const struct field console_state_fields[] = {
    FIELD(1, console_state, started),   FIELD(2, console_state, in_taken),
    FIELD(3, console_state, signals),   FIELD(4, console_state, ended),
    FIELD(5, console_state, exit_code), FIELD(6, console_state, failure),
    FIELD(7, console_state, with_job),  FIELD(8, console_state, age_ms),
    FIELD(9, console_state, noticed),   FIELD(10, console_state, notice_ms),
};
SCHEMA(console_state);

int64_t outbox_end(const struct outbox *outbox)
{
    return outbox->start + (int64_t)outbox->data.size;
}

size_t outbox_room(const struct outbox *outbox, int64_t window_bytes)
{
    int64_t room = outbox->taken + window_bytes - outbox_end(outbox);
    return (size_t)min_i64(max_i64(room, 0), CONSOLE_PIECE_BYTES_MAX);
}

void outbox_acknowledge(struct outbox *outbox, int64_t taken, int64_t kept_bytes)
{
    outbox->taken = max_i64(outbox->taken, min_i64(taken, outbox_end(outbox)));
    outbox->sent = max_i64(outbox->sent, outbox->taken);
    int64_t spent = outbox->taken - kept_bytes - outbox->start;
    /* Waiting until half is spent keeps the cost of moving the rest in proportion. */
    if (spent > 0 && 2 * spent >= (int64_t)outbox->data.size) {
        buffer_consume(&outbox->data, (size_t)spent);
        outbox->start += spent;
    }
}

void outbox_rewind(struct outbox *outbox)
{
    outbox->sent = outbox->taken;
    outbox->close_sent = false;
}

bool outbox_peek(const struct outbox *outbox, enum console_lane lane, struct console_data *piece)
{
    int64_t left = outbox_end(outbox) - outbox->sent;
    *piece = (struct console_data){.lane = lane,
                                   .offset = outbox->sent,
                                   .last = outbox->closed && left <= CONSOLE_PIECE_BYTES_MAX};
    if (left)
        piece->data = (struct bytes){outbox->data.data + (outbox->sent - outbox->start),
                                     (size_t)min_i64(left, CONSOLE_PIECE_BYTES_MAX)};
    return left || (piece->last && !outbox->close_sent);
}

void outbox_advance(struct outbox *outbox, const struct console_data *piece)
{
    outbox->sent += (int64_t)piece->data.size;
    outbox->close_sent = piece->last;
}

bool inbox_add(struct inbox *inbox, const struct console_data *piece)
{
    int64_t size = (int64_t)piece->data.size;
    if (piece->offset < 0 || piece->offset > INT64_MAX - size)
        return false;
    if (piece->offset > inbox->received) {
        inbox->missed += piece->offset - inbox_taken(inbox);
        inbox->data.size = 0;
        inbox->received = piece->offset;
    }
    int64_t fresh = max_i64(piece->offset + size - inbox->received, 0);
    if ((int64_t)inbox->data.size + fresh > CONSOLE_HELD_BYTES_MAX)
        return false;
    if (fresh)
        buffer_add(&inbox->data, piece->data.data + (size - fresh), (size_t)fresh);
    inbox->received += fresh;
    inbox->closed |= piece->last;
    return true;
}
