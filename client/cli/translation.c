#include "client/cli/translation.h"

#include "base/json.h"
#include "client/cli/print.h"
#include "client/draft.h"

static const char *spell_amount(enum option_type type, int64_t value, struct arena *arena)
{
    if (type == OPTION_MEMORY)
        return arena_printf(arena, "%" PRId64 "%c", value % 1024 ? value : value / 1024,
                            value % 1024 ? 'M' : 'G');
    struct shown shown = type == OPTION_DURATION
                             ? show_duration(value)
                             : show_decimal(value, type == OPTION_THOUSANDTHS ? THOUSAND : 1);
    return arena_copy_text(arena, shown.text);
}

/* A switch that is on has one value, which is NULL. */
static struct words values_of(const struct option_row *row, const struct draft *draft,
                              struct arena *arena)
{
    const void *member = (const char *)draft + row->offset;
    struct words values = {0};
    if (row->type == OPTION_WORDS)
        return *(const struct words *)member;
    if (row->type == OPTION_SWITCH && *(const bool *)member)
        words_add(&values, NULL, arena);
    else if (row->type == OPTION_TEXT && *(const char *const *)member)
        words_add(&values, *(const char *const *)member, arena);
    else if (row->type > OPTION_WORDS && ((const struct amount *)member)->given)
        words_add(&values, spell_amount(row->type, ((const struct amount *)member)->value, arena),
                  arena);
    return values;
}

static void add_flag(struct buffer *out, bool as_json, const char *flag, const char *value)
{
    if (as_json) {
        buffer_add_text(out, out->size ? "," : "");
        json_write_text(out, flag);
        buffer_add_text(out, value ? "," : "");
    } else {
        buffer_printf(out, " %s%s", flag, value ? " " : "");
    }
    if (value)
        (as_json ? json_write_text : add_shell_word)(out, value);
}

bool translation_explain(struct cli *cli, const struct submit *submit)
{
    struct draft draft = *(const struct draft *)cli->options;
    struct buffer flags = {0}, answer = {0};
    struct why_view why;
    draft.name = submit->name;
    draft.budget = submit->budget;
    draft.min_runtime_ms = (struct amount){true, submit->min_runtime_ms};
    draft.grace_ms = (struct amount){submit->has_grace, submit->grace_ms};
    for (const struct option_row *row = draft_options; row->name; row++) {
        struct words values = values_of(row, &draft, &cli->arena);
        for (size_t i = 0; i < values.count; i++)
            add_flag(&flags, cli->shared.json, arena_printf(&cli->arena, "--%s", row->name),
                     values.items[i]);
    }
    /* First, since it may be what explains a refusal. */
    if (!cli->shared.json)
        print_line("%s means:%s", draft.script_path, buffer_text(&flags));
    bool ok = cli_read(cli, QUERY_DRY_RUN, &submit_schema, submit, &why_view_schema, &why);
    if (ok && cli->shared.json) {
        buffer_add_byte(&answer, '{');
        json_write_members(&answer, &why_view_schema, &why);
        json_write_key(&answer, "translation");
        buffer_printf(&answer, "[%s]}\n", buffer_text(&flags));
        print_bytes(buffer_bytes(&answer));
    } else if (ok) {
        print_line("%s", why.answer);
    }
    buffer_close(&flags);
    buffer_close(&answer);
    return ok;
}
