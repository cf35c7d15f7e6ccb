#include "client/cli/job_options.h"

#include <string.h>

#include "core/rate.h"

const char *job_options_text(const struct option_view *options, size_t count, int64_t taken,
                             struct arena *arena)
{
    const char *text = "";
    for (size_t i = 0; i < count; i++) {
        bool is_taken = (int64_t)i + 1 == taken;
        struct shown size = options[i].milli_cores ? show_rate(options[i].milli_cores, UNIT_CORES)
                                                   : show_decimal(options[i].milli_gpus, THOUSAND);
        text = arena_printf(arena, "%s%s%s%s in %s%s", text, i ? ", " : "", is_taken ? "[" : "",
                            size.text, options[i].pool, is_taken ? "]" : "");
    }
    return text;
}

void job_options_add_cells(struct grid *grid, const struct option_view *options, size_t count)
{
    struct buffer pools = {0}, sizes = {0};
    for (size_t i = 0; i < count; i++) {
        bool is_new_pool = true, is_new_size = true;
        for (size_t j = 0; j < i; j++) {
            is_new_pool &= strcmp(options[j].pool, options[i].pool) != 0;
            is_new_size &= options[j].milli_gpus != options[i].milli_gpus;
        }
        if (is_new_pool)
            buffer_printf(&pools, "%s%s", i ? "," : "", options[i].pool);
        if (is_new_size)
            buffer_printf(&sizes, "%s%s", i ? "," : "",
                          show_decimal(options[i].milli_gpus, THOUSAND).text);
    }
    grid_text(grid, buffer_text(&pools));
    grid_text(grid, buffer_text(&sizes));
    buffer_close(&pools);
    buffer_close(&sizes);
}
