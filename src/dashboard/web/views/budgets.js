import { get, keep } from "../app/api.js";
import { chart, colour } from "../app/charts.js";
import { context, inPoolUnit, mayChange, teamHue, teamsOf, units } from "../app/context.js";
import { h, redraw } from "../app/dom.js";
import { SECOND, count, duration, moment, number, percent, rough } from "../app/format.js";
import { icon } from "../app/icons.js";
import { now } from "../app/live.js";
import {
    badge,
    budgetLink,
    card,
    empty,
    heading,
    legendKey,
    meter,
    poolMenu,
    prose,
    searchBox,
    swatch,
    table,
    timeAndDistance,
} from "../app/parts.js";
import { link } from "../app/router.js";
import {
    isEditing,
    mayWeigh,
    previewCard,
    rehearse,
    startEditing,
    stopEditing,
    weightCell,
} from "./budget_editor.js";

/** @typedef {Budgets & {owed: Map<string, Owed>, since_ms: number, bookings: Booking[]}} Data */

// A larger tree starts folded.
const UNFOLDED_MAX = 60;
const ROWS_MAX = 300;

/**
 * The budgets that have been folded or unfolded by hand.
 * @type {Set<string>}
 */
const toggled = new Set();
let editedPool = "";

/** @param {string} path @param {Data} data */
const isUnfolded = (path, data) => toggled.has(path) !== data.budgets.length <= UNFOLDED_MAX;

/** @param {string} path */
const ancestors = path =>
    path
        .split("/")
        .slice(0, -1)
        .map((_, i, names) => names.slice(0, i + 1).join("/"));

/** @param {Budget} row @param {Data} data @param {boolean} flat */
function nameCell({ budget, leaf }, data, flat) {
    const names = budget.split("/");
    const fold = () => {
        if (!toggled.delete(budget)) toggled.add(budget);
        redraw();
    };
    return flat
        ? budgetLink(budget)
        : h(
              "span.branch",
              { style: { "--depth": String(names.length - 1) } },
              leaf
                  ? h("span.fold")
                  : h(
                        "button.tool.fold",
                        {
                            "aria-label": `Budgets below ${budget}`,
                            "aria-expanded": String(isUnfolded(budget, data)),
                            onclick: fold,
                        },
                        icon("fold"),
                    ),
              h(
                  "a.key.plain",
                  { href: link("jobs", "", { budget }), class: names.length === 1 && "top" },
                  swatch(budget),
                  h("span", null, names.at(-1)),
              ),
          );
}

/** @param {Child} figure @param {Child} bar */
const gauge = (figure, bar) => h("span.gauge", null, h("span", null, figure), bar);

/** @param {Budget} row @param {Owed | undefined} owed */
function owedCell({ budget }, owed) {
    if (!owed?.owed_gpu_hours) return h("span.quiet", null, "nothing owed");
    const scale = 1.05 * Math.max(owed.owed_gpu_hours, owed.delivered_gpu_hours);
    return gauge(
        [
            rough(owed.delivered_gpu_hours),
            h("span.quiet", null, ` of ${rough(owed.owed_gpu_hours)} h`),
        ],
        meter({
            solid: owed.delivered_gpu_hours / scale,
            mark: owed.owed_gpu_hours / scale,
            budget,
        }),
    );
}

/** @param {Data} data @param {Route} route */
function tree(data, { params }) {
    const sought = params.q?.toLowerCase(),
        editing = isEditing();
    const rows = data.budgets.filter(({ budget }) =>
        sought
            ? budget.toLowerCase().includes(sought)
            : ancestors(budget).every(above => isUnfolded(above, data)),
    );
    if (!rows.length)
        return empty("No budget matches", h("a", { href: link("budgets") }, "Show them all"));
    const largest = rows.reduce((most, { share }) => Math.max(most, share), 0);
    return [
        table("Budgets", rows.slice(0, ROWS_MAX), row => row.budget, [
            ["Budget", "", row => nameCell(row, data, !!sought)],
            ["Weight", "number", weightCell],
            [
                "Share",
                "gauged",
                row =>
                    gauge(
                        percent(row.share, 1),
                        meter({ solid: row.share / largest, budget: row.budget }),
                    ),
            ],
            [
                `${units()} now`,
                "number wide",
                row => [
                    number(row.gpus_allocated),
                    !!row.gpus_unallocated &&
                        h(
                            "span.quiet",
                            { title: "Unallocated" },
                            ` + ${number(row.gpus_unallocated)}`,
                        ),
                ],
            ],
            rows.some(row => row.guarantee) && [
                "Guarantee",
                "number wide",
                row => !!row.guarantee && number(row.guarantee),
            ],
            rows.some(row => row.limit_in_force !== null) && [
                "Limit",
                "number wide",
                row => row.limit_in_force !== null && number(row.limit_in_force),
            ],
            !editing && ["Waiting", "number wider", row => number(row.queued)],
            !editing && ["Hours used", "number wider", row => rough(row.used_gpu_hours)],
            [
                "Standing",
                "gauged",
                ({ standing, budget }) =>
                    standing === null
                        ? h("span.quiet", null, "no share")
                        : gauge(
                              standing.toFixed(2),
                              meter({ solid: standing / 2, mark: 0.5, budget }),
                          ),
            ],
            !editing && [
                "Delivered of owed",
                "gauged long wide",
                row => owedCell(row, data.owed.get(row.budget)),
            ],
        ]),
        h(
            "footer.pager",
            null,
            h(
                "span.quiet",
                null,
                rows.length > ROWS_MAX &&
                    `${count(rows.length - ROWS_MAX, "more budget")} can be found by searching. `,
                `Standing is use over share in the last ${duration(data.window_ms)}, counting protected time still ` +
                    "to come: the lowest runs next, and the mark is 1. A budget is owed its share only while it has work for it. What follows a + is unallocated.",
            ),
        ),
    ];
}

/** @param {Data} data */
function owedCard(data) {
    const rows = teamsOf(data.budgets).flatMap(({ budget }) => data.owed.get(budget) ?? []);
    const bars = {
        borderRadius: 3,
        maxBarThickness: 72,
        categoryPercentage: 0.5,
        barPercentage: 0.92,
    };
    return (
        rows.some(row => row.owed_gpu_hours) &&
        card(
            "owed",
            `Owed and delivered, in ${context.unit}-hours since ${moment(data.since_ms, now())}`,
            h(
                "div.legend.neutral",
                null,
                legendKey("outline", "Owed"),
                legendKey("solid", "Delivered"),
            ),
            chart("What each team was owed, and what it got", data, () => ({
                type: "bar",
                data: {
                    labels: rows.map(row => row.budget),
                    datasets: [
                        {
                            label: "Owed",
                            data: rows.map(row => row.owed_gpu_hours),
                            ...bars,
                            backgroundColor: "transparent",
                            borderColor: colour("quiet"),
                            borderWidth: 1.5,
                        },
                        {
                            label: "Delivered",
                            data: rows.map(row => row.delivered_gpu_hours),
                            ...bars,
                            backgroundColor: rows.map(row => colour(teamHue(row.budget))),
                        },
                    ],
                },
                options: {
                    interaction: { mode: "index", intersect: false },
                    scales: {
                        x: { grid: { display: false, drawBorder: false } },
                        y: {
                            grid: { drawBorder: false, tickLength: 0 },
                            ticks: { maxTicksLimit: 5, padding: 8 },
                        },
                    },
                },
            })),
        )
    );
}

/** @param {Loan[]} loans */
const loanCard = loans =>
    card(
        "flush",
        "Loans",
        null,
        table("Loans", loans.slice(0, ROWS_MAX), loan => loan.id, [
            ["From", "", loan => budgetLink(loan.from)],
            ["To", "", loan => budgetLink(loan.to)],
            ["Of its share", "number", loan => percent(loan.share, 1)],
            ["Until", "wide", loan => timeAndDistance(loan.until_ms)],
            ["By", "wider", loan => loan.by],
        ]),
    );

/** @param {Booking[]} bookings */
const bookingCard = bookings =>
    card(
        "flush",
        "Bookings",
        null,
        table("Bookings", bookings, each => each.id, [
            ["#", "number quiet wide", each => each.id],
            ["Name", "name", each => each.name ?? each.reason],
            ["State", "wide", each => badge(each.state)],
            ["Budget", "wide", each => (each.budget ? budgetLink(each.budget) : "maintenance")],
            [
                "Size",
                "number",
                each => (each.budget ? count(each.gpus, "GPU") : count(each.nodes.length, "node")),
            ],
            ["From", "wrap", each => timeAndDistance(each.from_ms) || "as soon as it can"],
            ["For", "number", each => duration(each.length_ms)],
        ]),
    );

/** @type {View<Data>} */
export const budgets = {
    title: () => "Budgets",
    leave: stopEditing,

    async load() {
        const { pool } = context;
        if (pool !== editedPool) stopEditing();
        editedPool = pool;
        /** @type {[Budgets, {bookings: Booking[]}]} */
        const [answer, { bookings }] = await Promise.all([
            get("/v1/budgets", { pool }).then(inPoolUnit),
            get("/v1/bookings", { pool }),
        ]);
        /** @type {Report} */
        const report = await keep(`owed ${pool}`, 5 * SECOND, () =>
            get("/v1/reports/owed", { pool, since_ms: now() - answer.window_ms }).then(inPoolUnit),
        );
        rehearse();
        // By path, "a-b" would come between "a" and "a/c".
        const order = (/** @type {Budget} */ row) => row.budget.replaceAll("/", "\0");
        answer.budgets.sort((a, b) => (order(a) < order(b) ? -1 : 1));
        return {
            ...answer,
            bookings,
            since_ms: report.since_ms,
            owed: new Map(report.budgets.map(row => [row.budget, row])),
        };
    },

    draw: (data, route) => [
        heading(
            "Budgets",
            `Who is entitled to the ${context.unit} time, and who has had it`,
            searchBox("Find budgets", route),
            poolMenu(),
            mayChange() &&
                data.budgets.some(({ budget }) => mayWeigh(budget)) &&
                h(
                    "button.button",
                    {
                        "aria-pressed": String(isEditing()),
                        onclick: () => (isEditing() ? stopEditing() : startEditing()),
                    },
                    "Edit weights",
                ),
        ),
        h(
            "div",
            { class: isEditing() && "columns" },
            card(
                "flush tree",
                null,
                null,
                data.budgets.length
                    ? tree(data, route)
                    : empty(
                          "No budgets yet",
                          prose(
                              "Jobs are paid for from budgets. Make one with `allot budget set NAME --weight 1`.",
                          ),
                      ),
            ),
            previewCard(),
        ),
        !isEditing() && owedCard(data),
        !!data.bookings.length && bookingCard(data.bookings),
        !!data.loans.length && loanCard(data.loans),
    ],
};
