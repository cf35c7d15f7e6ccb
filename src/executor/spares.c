#include "executor/spares.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"

/* The oldest makes room for one more. */
enum { SPARES_MAX = 64, KEEP_MS = 500 };

struct spare {
    int control;
    char *unix_user;
    int64_t until_ms;
};

struct spares {
    uv_timer_t timer;
    struct spare list[SPARES_MAX]; /* Oldest first. */
    size_t count;
};

static int remove_spare(struct spares *spares, size_t index)
{
    struct spare *spare = &spares->list[index];
    int control = spare->control;
    free(spare->unix_user);
    memmove(spare, spare + 1, (--spares->count - index) * sizeof *spare);
    return control;
}

static void dismiss_overdue(uv_timer_t *timer)
{
    struct spares *spares = timer->data;
    int64_t now_ms = monotonic_ms();
    while (spares->count && spares->list[0].until_ms <= now_ms)
        close(remove_spare(spares, 0));
    if (spares->count)
        uv_timer_start(timer, dismiss_overdue, (uint64_t)(spares->list[0].until_ms - now_ms), 0);
}

struct spares *spares_open(uv_loop_t *loop)
{
    struct spares *spares = must_alloc(sizeof *spares);
    uv_timer_init(loop, &spares->timer);
    spares->timer.data = spares;
    return spares;
}

static void free_spares(uv_handle_t *timer)
{
    free(timer->data);
}

void spares_close(struct spares *spares)
{
    while (spares->count)
        close(remove_spare(spares, 0));
    uv_close((uv_handle_t *)&spares->timer, free_spares);
}

void spares_add(struct spares *spares, int control, const char *unix_user)
{
    if (spares->count == SPARES_MAX)
        close(remove_spare(spares, 0));
    spares->list[spares->count++] =
        (struct spare){control, must_copy_text(unix_user), monotonic_ms() + KEEP_MS};
    dismiss_overdue(&spares->timer);
}

int spares_take(struct spares *spares, const char *unix_user)
{
    for (size_t i = spares->count; i-- > 0;)
        if (strcmp(spares->list[i].unix_user, unix_user) == 0)
            return remove_spare(spares, i);
    return -1;
}
