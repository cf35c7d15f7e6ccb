#include "sim/report.h"

#include <math.h>

#include "base/text.h"
#include "core/rate.h"
#include "sim/figures.h"
#include "sim/output.h"

enum {
    WIDTH = 900,
    LEFT = 130, /* Room for the labels of rows. */
    RIGHT = 820,
    PLOT_HEIGHT = 220,
    ROW_HEIGHT = 30,
    POINTS_MAX = 345,
};

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<style>\n"
    ":root{color-scheme:light dark;--ink:#1c2330;--faint:#5d6878;--rule:#dde2ea;--paper:#fff;"
    "--a:#2563c9;--b:#9dc1f5;--c:#d9730d}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e6eaf1;--faint:#9aa5b5;--rule:#313947;"
    "--paper:#151921;--a:#5b9bff;--b:#2f4f80;--c:#f5a54a}}\n"
    "body{font:15px/1.5 system-ui,sans-serif;color:var(--ink);background:var(--paper);"
    "max-width:900px;margin:2em auto;padding:0 1em}\n"
    "h1{margin-bottom:0;overflow-wrap:anywhere}h2{margin:1.8em 0 "
    "0}p{color:var(--faint);margin:.2em 0 .8em}\n"
    "table{border-collapse:collapse;font-variant-numeric:tabular-nums;min-width:50%}\n"
    "td,th{padding:.25em .8em;border-bottom:1px solid var(--rule);text-align:right}\n"
    "td:first-child,th:first-child{text-align:left;padding-left:0}\n"
    "svg{width:100%;height:auto}text{fill:var(--faint);font-size:12px}line{stroke:var(--rule)}\n"
    ".a{fill:var(--a);color:var(--a)}.b{fill:var(--b);color:var(--b)}.c{fill:var(--c);color:var(--"
    "c)}\n"
    "polyline{fill:none;stroke:var(--c);stroke-width:1.5}\n</style>\n";

static void add_html(struct buffer *out, const char *text)
{
    struct buffer printable = {0};
    text_escape(&printable, text);
    for (const char *at = buffer_text(&printable); *at; at++)
        if (*at == '<' || *at == '>' || *at == '&' || *at == '"')
            buffer_printf(out, "&#%d;", *at);
        else
            buffer_add_byte(out, (uint8_t)*at);
    buffer_close(&printable);
}

static void open_chart(struct buffer *out, const char *title, const char *caption, size_t height)
{
    buffer_printf(
        out,
        "<h2>%s</h2>\n<p>%s</p>\n<svg role=\"img\" aria-label=\"%s\" viewBox=\"0 0 %d %zu\">\n",
        title, caption, title, WIDTH, height);
}

static void add_label(struct buffer *out, double x, double y, const char *anchor, const char *text)
{
    buffer_printf(out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">", x, y, anchor);
    add_html(out, text);
    buffer_add_text(out, "</text>\n");
}

static void add_rule(struct buffer *out, double x1, double y1, double x2, double y2)
{
    buffer_printf(out, "<line x1=\"%.1f\" y1=\"%.1f\" x2=\"%.1f\" y2=\"%.1f\"/>\n", x1, y1, x2, y2);
}

static void add_bar(struct buffer *out, const char *colour, double y, double height, double to_x)
{
    buffer_printf(out, "<rect class=\"%s\" x=\"%d\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\"/>\n",
                  colour, LEFT, y, fmax(to_x - LEFT, 1), height);
}

/* The smallest of 1, 2, 5, 10, 20... that cuts the range into at most six parts. */
static int64_t tick_step(double range)
{
    int64_t step = 1;
    for (int i = 0; (double)step * 6 < range; i++)
        step = i % 3 == 1 ? step / 2 * 5 : step * 2;
    return step;
}

static void add_figures(struct buffer *out, const struct score *scores, size_t count)
{
    struct figure figures[DISCIPLINE_COUNT][FIGURES] = {0};
    ALLOT_ASSERT(count > 0 && count <= DISCIPLINE_COUNT);
    buffer_add_text(out, "<table><tr><th>Policy</th>");
    for (size_t i = 0; i < count; i++) {
        figures_of(&scores[i], figures[i]);
        buffer_printf(out, "<th>%s</th>", scores[i].policy);
    }
    for (size_t row = 0; row < FIGURES; row++) {
        buffer_printf(out, "</tr>\n<tr><td>%s</td>", figures[0][row].name);
        for (size_t i = 0; i < count; i++)
            buffer_printf(out, "<td>%s</td>",
                          *figures[i][row].value.text ? figures[i][row].value.text : "&ndash;");
    }
    buffer_add_text(out, "</tr></table>\n");
}

enum layer { LAYER_BUSY, LAYER_ALLOCATED, LAYER_USABLE };

static double layer_gpus(const struct score *score, const struct hour_score *hour, enum layer layer)
{
    if (layer == LAYER_USABLE)
        return fmin(hour->demand, (double)score->gpus);
    return hour->allocated + (layer == LAYER_BUSY ? hour->unallocated : 0);
}

static void add_points(struct buffer *out, const struct score *score, enum layer layer)
{
    size_t group = (size_t)divide_up((int64_t)score->n_hours, POINTS_MAX);
    for (size_t from = 0; from < score->n_hours; from += group) {
        size_t to = from + group < score->n_hours ? from + group : score->n_hours;
        double sum = 0, width = (double)(RIGHT - LEFT) / (double)score->n_hours;
        for (size_t i = from; i < to; i++)
            sum += layer_gpus(score, &score->hours[i], layer);
        double y = 10 + PLOT_HEIGHT * (1 - sum / (double)(to - from) / (double)score->gpus);
        buffer_printf(out, "%.1f,%.1f %.1f,%.1f ", LEFT + width * (double)from, y,
                      LEFT + width * (double)to, y);
    }
}

static void add_occupancy(struct buffer *out, const struct score *score)
{
    const int bottom = 10 + PLOT_HEIGHT;
    open_chart(out, "Occupancy over time",
               "Held by <span class=\"a\">&#9632;</span> allocated and <span "
               "class=\"b\">&#9632;</span> unallocated "
               "jobs, under <span class=\"c\">&#9473;</span> the lesser of demand and capacity.",
               bottom + 25);
    for (int quarter = 0; quarter <= 4; quarter++) {
        double y = bottom - PLOT_HEIGHT * quarter / 4.0;
        add_rule(out, LEFT, y, RIGHT, y);
        buffer_printf(out, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%g %ss</text>\n",
                      LEFT - 8, y + 4, (double)score->gpus * quarter / 4, unit_noun(score->unit));
    }
    for (enum layer layer = LAYER_BUSY; layer <= LAYER_ALLOCATED; layer++) {
        buffer_printf(out, "<polygon class=\"%s\" points=\"%d,%d ", layer == LAYER_BUSY ? "b" : "a",
                      LEFT, bottom);
        add_points(out, score, layer);
        buffer_printf(out, "%d,%d\"/>\n", RIGHT, bottom);
    }
    buffer_add_text(out, "<polyline points=\"");
    add_points(out, score, LAYER_USABLE);
    buffer_add_text(out, "\"/>\n");
    int64_t span_s = score->to_s - score->from_s, unit_s = span_s >= 3 * 86400 ? 86400 : 3600;
    int64_t step_s = unit_s * tick_step((double)span_s / (double)unit_s);
    for (int64_t at_s = divide_up(score->from_s, step_s) * step_s; at_s <= score->to_s;
         at_s += step_s)
        buffer_printf(out,
                      "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%s %" PRId64 "</text>\n",
                      LEFT + (double)((RIGHT - LEFT) * (at_s - score->from_s)) / (double)span_s,
                      bottom + 18, unit_s == 3600 ? "hour" : "day", at_s / unit_s);
    buffer_add_text(out, "</svg>\n");
}

static void add_owed(struct buffer *out, const struct score *score)
{
    double most = 1, bottom = (double)(score->n_teams * ROW_HEIGHT);
    for (size_t i = 0; i < score->n_teams; i++)
        most =
            fmax(most, fmax(score->teams[i].owed_gpu_hours, score->teams[i].delivered_gpu_hours));
    double scale = (RIGHT - LEFT) / most;
    open_chart(out, "Owed against delivered",
               "Allocated GPU-hours <span class=\"c\">&#9632;</span> owed to and <span "
               "class=\"a\">&#9632;</span> delivered "
               "to each team, and how much of what was owed it got. The rest is other teams' "
               "unused share.",
               score->n_teams * ROW_HEIGHT + 22);
    for (int64_t at = 0; (double)at <= most; at += tick_step(most)) {
        add_rule(out, LEFT + (double)at * scale, 0, LEFT + (double)at * scale, bottom);
        add_label(out, LEFT + (double)at * scale, bottom + 16, "middle", show_decimal(at, 1).text);
    }
    for (size_t i = 0; i < score->n_teams; i++) {
        const struct team_score *team = &score->teams[i];
        double y = (double)(i * ROW_HEIGHT);
        add_label(out, LEFT - 8, y + 19, "end", team->team);
        add_bar(out, "c", y + 4, 10, LEFT + team->owed_gpu_hours * scale);
        add_bar(out, "a", y + 15, 10, LEFT + team->delivered_gpu_hours * scale);
        add_label(out, WIDTH, y + 19, "end", show_percent(team->owed_delivered_pct).text);
    }
    buffer_add_text(out, "</svg>\n");
}

static double wait_x(int64_t wait_s, int64_t longest_s)
{
    return LEFT + (RIGHT - LEFT) * log1p((double)wait_s) / log1p((double)longest_s);
}

static void add_waits(struct buffer *out, const struct score *score)
{
    static const int64_t ticks_s[] = {0, 20, 60, 900, 3600, 8 * 3600, 86400, 7 * 86400, 30 * 86400};
    int64_t longest_s = max_i64(score->waits.max_s, 60);
    double bottom = (double)(score->n_sizes * ROW_HEIGHT);
    open_chart(out, "Waits by job size",
               "From submission to first start, for allocated jobs: <span "
               "class=\"a\">&#9632;</span> median, "
               "<span class=\"b\">&#9632;</span> p90 and <span class=\"c\">&#9679;</span> longest, "
               "on a logarithmic scale.",
               score->n_sizes * ROW_HEIGHT + 22);
    for (size_t i = 0; i < COUNT_OF(ticks_s) && ticks_s[i] <= longest_s; i++) {
        add_rule(out, wait_x(ticks_s[i], longest_s), 0, wait_x(ticks_s[i], longest_s), bottom);
        add_label(out, wait_x(ticks_s[i], longest_s), bottom + 16, "middle",
                  show_wait(ticks_s[i]).text);
    }
    for (size_t i = 0; i < score->n_sizes; i++) {
        const struct size_score *size = &score->sizes[i];
        double y = (double)(i * ROW_HEIGHT);
        buffer_printf(out, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">", LEFT - 8, y + 19);
        if (size->from_gpus < size->to_gpus)
            buffer_printf(out, "%" PRId64 " to ", size->from_gpus);
        buffer_printf(out, "%" PRId64 " %s%s</text>\n", size->to_gpus, unit_noun(score->unit),
                      size->to_gpus == 1 ? "" : "s");
        add_bar(out, "b", y + 7, 16, wait_x(size->waits.p90_s, longest_s));
        add_bar(out, "a", y + 7, 16, wait_x(size->waits.p50_s, longest_s));
        buffer_printf(out, "<circle class=\"c\" cx=\"%.1f\" cy=\"%.1f\" r=\"4\"/>\n",
                      wait_x(size->waits.max_s, longest_s), y + 15);
        buffer_printf(out,
                      "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%" PRId64 " jobs</text>\n",
                      WIDTH, y + 19, size->waits.jobs);
    }
    buffer_add_text(out, "</svg>\n");
}

bool report_save(const char *path, const char *title, const struct score *scores, size_t count,
                 struct error *error)
{
    struct buffer page = {0};
    buffer_printf(&page, "%s<title>", head);
    add_html(&page, title);
    buffer_add_text(&page, " in Allot's simulator</title></head><body>\n<h1>");
    add_html(&page, title);
    buffer_printf(&page,
                  "</h1>\n<p>%" PRId64 " jobs from %zu teams on %" PRId64
                  " %ss, scored over %s. The charts are of the policy <b>%s</b>.</p>\n",
                  scores->jobs, scores->n_teams, scores->gpus, unit_noun(scores->unit),
                  show_wait(scores->to_s - scores->from_s).text, scores->policy);
    add_figures(&page, scores, count);
    add_occupancy(&page, scores);
    add_owed(&page, scores);
    add_waits(&page, scores);
    buffer_add_text(&page, "</body></html>\n");
    bool ok = output_save(path, buffer_bytes(&page), error);
    buffer_close(&page);
    return ok;
}
