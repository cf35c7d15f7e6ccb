#include "config/budgets_writer.h"

#include <string.h>

#include "base/csv_writer.h"
#include "base/text.h"
#include "config/number.h"
#include "config/table.h"

/* Printable to Allot, but YAML does not allow them as they are. */
static bool needs_escape(uint32_t code_point)
{
    return code_point == 0xfeff || code_point == 0xfffe || code_point == 0xffff;
}

static void add_quoted(struct buffer *out, const char *text)
{
    buffer_add_byte(out, '"');
    while (*text) {
        uint32_t code_point = 0;
        size_t size = utf8_decode(text, &code_point);
        size += !size;
        if (*text == '"' || *text == '\\')
            buffer_add_byte(out, '\\');
        if (needs_escape(code_point))
            buffer_printf(out, "\\u%04" PRIx32, code_point);
        else
            buffer_add(out, text, size);
        text += size;
    }
    buffer_add_byte(out, '"');
}

static struct shown show_allowance(int64_t rate, const char *none)
{
    struct shown shown = show_decimal(rate, WHOLE_GPU);
    if (rate < 0)
        memcpy(shown.text, none, strlen(none) + 1);
    return shown;
}

void budgets_write_yaml(struct buffer *out, const struct budget_weight *budgets, size_t count)
{
    if (!count)
        buffer_add_text(out, "[]\n");
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(out, "- budget: ");
        add_quoted(out, budgets[i].budget);
        buffer_add_byte(out, '\n');
        if (!budgets[i].keeps_weight)
            buffer_printf(out, "  weight: %s\n", show_decimal(budgets[i].weight, WEIGHT_ONE).text);
        if (budgets[i].has_guarantee)
            buffer_printf(out, "  guarantee: %s\n",
                          show_allowance(budgets[i].guarantee, "none").text);
        if (budgets[i].has_limit)
            buffer_printf(out, "  limit: %s\n", show_allowance(budgets[i].limit, "none").text);
    }
}

static bool has_outer_space(const char *path)
{
    for (const char *at = path; *at; at++)
        if (space_size(at) && (at == path || !at[space_size(at)]))
            return true;
    return false;
}

bool budgets_write_csv(struct buffer *out, const struct budget_weight *budgets, size_t count,
                       struct error *error)
{
    struct csv_writer writer = {.out = out};
    csv_put_text(&writer, "budget");
    csv_put_text(&writer, "weight");
    bool has_guarantees = count && budgets->has_guarantee, has_limits = count && budgets->has_limit;
    if (has_guarantees)
        csv_put_text(&writer, "guarantee");
    if (has_limits)
        csv_put_text(&writer, "limit");
    csv_end_row(&writer);
    for (size_t i = 0; i < count; i++) {
        const char *path = budgets[i].budget;
        if (has_outer_space(path))
            return REFUSE(error, "a table would lose the space around \"%s\": export YAML", path);
        /* Without an apostrophe, a budget called Total would be read as the sum of the others. */
        if (table_names_total(path + strspn(path, "'")))
            buffer_add_byte(out, '\'');
        csv_put_text(&writer, path);
        csv_put_plain(&writer,
                      bytes_of_text(budgets[i].keeps_weight
                                        ? ""
                                        : show_decimal(budgets[i].weight, WEIGHT_ONE).text));
        if (has_guarantees)
            csv_put_plain(&writer, bytes_of_text(show_allowance(budgets[i].guarantee, "").text));
        if (has_limits)
            csv_put_plain(&writer, bytes_of_text(show_allowance(budgets[i].limit, "").text));
        csv_end_row(&writer);
    }
    return true;
}
