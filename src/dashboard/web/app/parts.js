// The pieces that views are built from.
import { context, teamColour } from "./context.js";
import { h } from "./dom.js";
import { instant, moment, relative, words } from "./format.js";
import { now } from "./live.js";
import { amend, amended, link } from "./router.js";

const TYPING_MS = 200;

/**
 * Each tone has a shape as well as a colour.
 * @type {Record<string, string | undefined>}
 */
const TONES = {
    running: "active",
    starting: "active",
    leader: "active",
    active: "active",
    succeeded: "good",
    up: "good",
    follower: "good",
    stopping: "warn",
    preempted: "warn",
    held: "warn",
    draining: "warn",
    drained: "warn",
    repairing: "warn",
    candidate: "warn",
    maintenance: "warn",
    evicted: "warn",
    failed: "bad",
    lost: "bad",
    unreachable: "bad",
    faulty: "bad",
    down: "bad",
    timed_out: "bad",
    node_failed: "bad",
    not_launched: "bad",
    queued: "waiting",
    new: "waiting",
    waiting: "waiting",
    booked: "waiting",
};

/** @param {string} state Of a job, an attempt, a node or a replica. */
export const badge = (state, label = words(state)) =>
    h("span.badge", { class: TONES[state] }, label);

/**
 * The server's messages put commands in backticks.
 * @param {string} text
 */
export const prose = text =>
    text.split("`").map((part, i) => (i % 2 ? h("code", null, part) : part));

/** @param {string} title @param {...Child} advice */
export const empty = (title, ...advice) =>
    h("div.empty", null, h("h2", null, title), h("p", null, advice));

/** @param {Child} title @param {Child} subtitle @param {...Child} controls */
export const heading = (title, subtitle, ...controls) =>
    h(
        "div.heading",
        null,
        h("div", null, h("h1", null, title), h("p.quiet", null, subtitle)),
        h("div.controls", null, controls),
    );

/** @param {string} name For the style sheet. @param {Child} title @param {Child} aside @param {...Child} body */
export const card = (name, title, aside, ...body) =>
    h(
        "section.card",
        { class: name },
        title && h("header", null, h("h2", null, title), aside),
        body,
    );

/** @param {string} label @param {Child} value @param {Child} note @param {string} href */
export const tile = (label, value, note, href) =>
    h(
        "a.card.tile",
        { href },
        h("span.label", null, label),
        h("strong", null, value),
        h("span.quiet", null, note),
    );

/** @param {([string, Child] | false | null)[]} pairs Those with nothing to say are left out. */
export const facts = pairs =>
    h(
        "dl.facts",
        null,
        pairs.map(pair =>
            pair && pair[1] ? [h("dt", null, pair[0]), h("dd", null, pair[1])] : null,
        ),
    );

/**
 * Links that each set one parameter, and go back to the first page.
 * @param {string} label @param {string} name @param {string} chosen
 * @param {[string, Child][]} options Each one's value and label.
 */
export const choice = (label, name, chosen, options) =>
    h(
        "div.choice",
        { role: "group", "aria-label": label },
        options.map(([value, text]) =>
            h(
                "a",
                {
                    key: value,
                    href: amended({ [name]: value, after: null }),
                    "aria-current": value === chosen && "true",
                },
                text,
            ),
        ),
    );

/**
 * @param {string} label @param {string} chosen @param {string[][]} options Value and label.
 * @param {(value: string) => void} choose
 */
export const menu = (label, chosen, options, choose) =>
    h(
        "select",
        {
            "aria-label": label,
            value: chosen,
            onchange: (/** @type {any} */ event) => choose(event.target.value),
        },
        options.map(([value, text]) => h("option", { value }, text)),
    );

/** @param {string} [all] The label of every pool together, if the view can show that. */
export const poolMenu = (all, chosen = context.pool) =>
    context.pools.length > 1 &&
    menu(
        "Pool",
        chosen,
        [...(all ? [["", all]] : []), ...context.pools.map(({ name }) => [name, `Pool: ${name}`])],
        pool => (location.hash = amended({ pool, after: null })),
    );

let typing = 0;
addEventListener(
    "hashchange",
    () => document.activeElement?.matches("input") || clearTimeout(typing),
);

/**
 * It sets the parameter `q`.
 * @param {string} label @param {Route} route
 */
export const searchBox = (label, route) =>
    h("input", {
        type: "search",
        placeholder: label,
        "aria-label": label,
        maxlength: 64,
        spellcheck: "false",
        value: route.params.q ?? "",
        oninput: (/** @type {any} */ event) => {
            const q = event.target.value.trim();
            clearTimeout(typing);
            typing = setTimeout(() => amend({ q, after: null }), TYPING_MS);
        },
    });

/**
 * @param {Child} summary @param {Route} route @param {string | number | null} next A cursor.
 * @param {string[]} labels Of the links to the first page and to the next.
 */
export const pager = (summary, route, next, labels = ["First", "Next"]) =>
    h(
        "footer.pager",
        null,
        h("span.quiet", null, summary),
        route.params.after && h("a.button", { href: amended({ after: null }) }, labels[0]),
        !!next && h("a.button", { href: amended({ after: next }), rel: "next" }, labels[1]),
    );

/**
 * A column's classes are "number" to align it right, and "wide" or "wider" to hide it when narrow.
 * @template T
 * @param {string} label @param {T[]} items @param {(item: T) => string | number} key
 * @param {([Child, string, (item: T) => Child] | false)[]} columns Heading, classes and cell.
 */
export function table(label, items, key, columns) {
    const present = columns.flatMap(column => (column ? [column] : []));
    return h(
        "div.scroller",
        null,
        h(
            "table",
            { "aria-label": label },
            h(
                "thead",
                null,
                h(
                    "tr",
                    null,
                    present.map(([title, kind]) => h("th", { class: kind, scope: "col" }, title)),
                ),
            ),
            h(
                "tbody",
                null,
                items.map(item =>
                    h(
                        "tr",
                        { key: key(item) },
                        present.map(([, kind, cell]) => h("td", { class: kind }, cell(item))),
                    ),
                ),
            ),
        ),
    );
}

/** @param {number} fraction */
export const width = fraction => `${(100 * Math.min(Math.max(fraction || 0, 0), 1)).toFixed(2)}%`;

/**
 * A bar with a solid part, a hatched part and a mark. It repeats figures that stand beside it.
 * @param {{solid: number, hatched?: number, mark?: number, budget?: string}} fractions
 */
export const meter = ({ solid, hatched = 0, mark, budget }) =>
    h(
        "span.meter",
        { "aria-hidden": "true", style: budget ? teamColour(budget) : {} },
        h("i.solid", { style: { width: width(solid) } }),
        h("i.hatched", { style: { width: width(hatched) } }),
        mark !== undefined && h("b", { style: { left: width(mark) } }),
    );

/** @param {string} kind A class of swatch. @param {Child} label */
export const legendKey = (kind, label) =>
    h("span.key", null, h("i.swatch", { class: kind }), label);

/** @param {string} path */
export const swatch = path => h("i.swatch.solid", { style: teamColour(path) });

/** @param {string} path */
export const budgetLink = path =>
    h(
        "a.key.plain",
        { href: link("jobs", "", { budget: path }) },
        swatch(path),
        h("span", null, path),
    );

/** @param {number} id */
export const jobLink = (id, label = `job ${id}`) => h("a", { href: link("jobs", id) }, label);

/** @param {string} name */
export const nodeLink = name => h("a", { href: link("nodes", name) }, name);

/** @param {number | null} ms */
export const time = (ms, exact = true) =>
    !!ms && h("time", { title: instant(ms) }, moment(ms, now(), exact));

/** @param {number | null} ms */
export const timeAndDistance = ms =>
    !!ms && [time(ms), h("span.quiet", null, ` · ${relative(ms, now())}`)];
