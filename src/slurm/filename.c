#include "slurm/filename.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define NO_ARRAY_INDEX "4294967294"

enum { WIDTH_MAX = 10 };

static void add_step(struct buffer *out, int width, int64_t step)
{
    if (step == SLURM_BATCH_STEP)
        buffer_add_text(out, "batch");
    else
        buffer_printf(out, "%0*" PRId64, width, step);
}

const char *slurm_filename_translate(const char *pattern, bool is_array, int64_t step, int64_t task,
                                     struct arena *arena)
{
    struct buffer out = {0};
    bool is_literal = strchr(pattern, '\\');
    for (const char *at = pattern; *at; at++) {
        size_t digits = *at == '%' ? strspn(at + 1, DIGITS) : 0;
        char letter = (char)(*at == '%' && !is_literal ? at[1 + digits] : 0);
        if (!letter || !strchr("AaJjNnstux%", letter)) {
            at += *at == '\\' && at[1];
            if (*at == '%')
                buffer_add_byte(&out, '%');
            buffer_add(&out, at, 1);
            continue;
        }
        int width = digits ? (int)min_i64(strtol(at + 1, NULL, 10), WIDTH_MAX) : 0;
        if (letter == 'a' && !is_array)
            buffer_add_text(&out, NO_ARRAY_INDEX);
        else if (letter == 's')
            add_step(&out, width, step);
        else if (letter == 't')
            buffer_printf(&out, "%0*" PRId64, width, task);
        else
            buffer_printf(&out, "%%%.0d%c", width, letter == 'J' ? 'j' : letter);
        if (letter == 'J' && step != SLURM_BATCH_STEP)
            buffer_printf(&out, ".%" PRId64, step);
        at += 1 + digits;
    }
    const char *translated = arena_copy_text(arena, buffer_text(&out));
    buffer_close(&out);
    return translated;
}

bool slurm_filename_varies(const char *pattern)
{
    for (const char *at = pattern; (at = strchr(at, '%')); at++) {
        at += 1 + strspn(at + 1, DIGITS);
        if (!*at || strchr("Nnt", *at))
            return *at && !strchr(pattern, '\\');
    }
    return false;
}

const char *slurm_filename(const char *pattern, const struct pattern_values *values, int64_t step,
                           int64_t task, struct arena *arena, struct error *error)
{
    struct buffer name = {0};
    const char *ours = slurm_filename_translate(pattern, values->array, step, task, arena);
    const char *result = pattern_expand(&name, ours, values, error)
                             ? arena_copy_text(arena, buffer_text(&name))
                             : NULL;
    buffer_close(&name);
    return result;
}
