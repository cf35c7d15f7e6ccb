import { get } from "../app/api.js";
import { hasRole } from "../app/context.js";
import { inform } from "../app/dialogs.js";
import { h } from "../app/dom.js";
import { count, duration, moment, number, words } from "../app/format.js";
import { icon } from "../app/icons.js";
import { now } from "../app/live.js";
import { refresh } from "../app/loader.js";
import {
    budgetLink,
    card,
    empty,
    heading,
    jobLink,
    nodeLink,
    pager,
    prose,
    table,
    time,
} from "../app/parts.js";

const PAGE_LINES = 50;
// A larger number of milliseconds is a time, and not a duration.
const EARLIEST_MS = Date.UTC(2000, 0);
const COLUMNS = ["seq", "time_ms", "kind", "prev", "budget", "budget_id", "by"];

/** @param {Line} line */
const held = line =>
    line.milli_gpus
        ? count(line.milli_gpus / 1000, "GPU")
        : count((line.milli_cpus ?? 0) / 1000, "core");

/**
 * The commonest kinds, in words.
 * @type {Map<string, (line: Line) => Child>}
 */
const TELLERS = new Map(
    Object.entries({
        usage: (/** @type {Line} */ line) => [
            jobLink(line.job),
            ` of ${line.user} held ${held(line)} for `,
            duration(line.to_ms - line.from_ms),
            line.booking ? `, in booking ${line.booking}` : !line.allocated && ", free of charge",
        ],
        booked: line =>
            `booking ${line.booking} held ${held(line)} for ${duration(line.to_ms - line.from_ms)}`,
        booking: line => [
            `booking ${line.booking}: ${words(line.event)}`,
            line.from_ms > 0 && `, from ${moment(line.from_ms, now())} to ${moment(line.to_ms, now())}`,
        ],
        usage_end: line => [jobLink(line.job), ` of ${line.user} ended attempt ${line.attempt}`],
        preemption: line => [
            jobLink(line.job),
            " made way for ",
            jobLink(line.for_job),
            ` (${words(line.ground)})`,
        ],
        promise: line => [
            jobLink(line.job),
            ` will start by ${moment(line.start_by_ms, now(), true)}`,
        ],
        budget: line =>
            `weight ${line.before ?? "none"} → ${line.after ?? "none"}${line.pool ? ` in ${line.pool}` : ""}`,
        token: line =>
            `${words(line.token_kind ?? "token")} ${line.token} of ${line.user}: ${words(line.event)}`,
        node: line => [
            nodeLink(line.node),
            `: ${words(line.event)}`,
            line.reason && ` (${line.reason})`,
        ],
    }),
);

/** @param {string} name @param {unknown} value */
function showValue(name, value) {
    if (typeof value !== "number" || !name.endsWith("_ms"))
        return typeof value === "string" ? value : JSON.stringify(value);
    return value > EARLIEST_MS ? moment(value, now()) : duration(value);
}

/** @param {Line} line */
const fields = line =>
    Object.entries(line)
        .filter(([name]) => !COLUMNS.includes(name))
        .map(([name, value]) =>
            h(
                "span.field-pair",
                null,
                h("span.quiet", null, `${words(name.replace(/_ms$/, ""))} `),
                name === "job" ? jobLink(value, String(value)) : showValue(name, value),
            ),
        );

/** @param {Line} line */
const showLine = line =>
    inform(`Line ${number(line.seq)}`, h("pre.output", null, JSON.stringify(line, null, 2)));

/** @param {Verdict} verdict */
function verification({ intact, complete, seq, head_seq, hash, problem }) {
    const [tone, title, text] = !intact
        ? ["bad", "The chain is broken", problem ?? ""]
        : complete
          ? [
                "good",
                "The chain is intact",
                `Each of ${count(seq, "line")} holds the hash of the one before it.`,
            ]
          : [
                "",
                "Checking the chain",
                `${number(seq)} of ${count(head_seq, "line")} so far, with no fault.`,
            ];
    return h(
        "section.card.verdict",
        { class: tone },
        icon(intact ? "shield" : "warning"),
        h(
            "div",
            null,
            h("h2", null, title),
            h("p", null, text),
            h(
                "p.quiet",
                null,
                prose(
                    "That is the server's word. `allot ledger verify` checks for itself, " +
                        "and compares the sums and each replica's head too.",
                ),
            ),
        ),
        intact &&
            complete &&
            h(
                "div.head",
                null,
                h("span.label", null, "Head, to keep somewhere safe"),
                h("code.block", null, `${seq}:${hash}`),
            ),
    );
}

/** @type {View<{verdict?: Verdict, lines: Line[]}>} */
export const ledger = {
    title: () => "Ledger",

    async load({ params }) {
        if (!hasRole("auditor") && !hasRole("administrator")) return { lines: [] };
        /** @type {Verdict} */
        const verdict = await get("/v1/ledger/verify");
        const through = Math.min(Number(params.after) - 1 || Infinity, verdict.head_seq);
        /** @type {LedgerPage} */
        const { lines } = await get("/v1/ledger", {
            after: Math.max(through - PAGE_LINES, 0),
            through,
            limit: PAGE_LINES,
        });
        if (verdict.intact && !verdict.complete) refresh();
        return { verdict, lines: lines.reverse() };
    },

    draw({ verdict, lines }, route) {
        const oldest = lines.at(-1)?.seq ?? 1;
        return [
            heading("Ledger", "Every second of use, and every decision"),
            verdict
                ? [
                      verification(verdict),
                      card(
                          "flush",
                          null,
                          null,
                          table("Ledger", lines, line => line.seq, [
                              [
                                  "Line",
                                  "number",
                                  line =>
                                      h(
                                          "button.link",
                                          { onclick: () => showLine(line) },
                                          number(line.seq),
                                      ),
                              ],
                              ["Time", "wide", line => time(line.time_ms)],
                              ["Kind", "", line => h("span.tag", null, words(line.kind))],
                              ["What", "wrap", line => (TELLERS.get(line.kind) ?? fields)(line)],
                              ["Budget", "wide", line => line.budget && budgetLink(line.budget)],
                              ["By", "wider", line => line.by],
                              [
                                  "Follows",
                                  "wider quiet",
                                  line => h("code.bare", null, line.prev.slice(0, 8)),
                              ],
                          ]),
                          pager(
                              prose("`allot ledger export` gives every line."),
                              route,
                              oldest > 1 ? oldest : null,
                              ["Newest", "Older"],
                          ),
                      ),
                  ]
                : card(
                      "",
                      null,
                      null,
                      empty(
                          "The ledger is for auditors and administrators",
                          prose(
                              "`allot usage` shows your own use, and the Budgets view shows every team's.",
                          ),
                      ),
                  ),
        ];
    },
};
