// Pointing at the timeline's bars, by mouse or by keyboard, and the card that describes one.
import { context } from "../app/context.js";
import { h, redraw } from "../app/dom.js";
import { count, duration, moment, words } from "../app/format.js";
import { now } from "../app/live.js";
import { badge, facts, swatch } from "../app/parts.js";

/** The one bar that the Tab key stops at, and the one that is described. */
export const pointer = { stop: "", key: "", job: 0, x: 0, top: 0, bottom: 0 };

/** @param {string} key @param {Bar} bar @param {MouseEvent | FocusEvent} event */
export function point(key, bar, event) {
    const { left, top, bottom } = /** @type {Element} */ (
        event.currentTarget
    ).getBoundingClientRect();
    const byMouse = event instanceof MouseEvent;
    Object.assign(pointer, { key, job: bar.job, top, bottom, x: byMouse ? event.clientX : left });
    if (!byMouse) pointer.stop = key;
    redraw();
}

export function unpoint() {
    Object.assign(pointer, { key: "", job: 0 });
    redraw();
}

/** @param {KeyboardEvent} event */
export function onArrow(event) {
    if (event.key === "Escape") unpoint();
    const bar = /** @type {Element} */ (event.target).closest("a.bar"),
        lanes = bar?.parentElement;
    if (!bar || !lanes || !event.key.startsWith("Arrow") || event.altKey) return;
    event.preventDefault();
    const step = ["ArrowRight", "ArrowDown"].includes(event.key) ? 1 : -1;
    const barsIn = (/** @type {Element | undefined} */ row) =>
        /** @type {HTMLElement[]} */ ([...(row?.querySelectorAll("a.bar") ?? [])]);
    if (["ArrowLeft", "ArrowRight"].includes(event.key)) {
        const bars = barsIn(lanes);
        bars[bars.findIndex(other => other === bar) + step]?.focus();
        return;
    }
    const rows = [...document.querySelectorAll(".lanes")].filter(row => row.querySelector("a.bar"));
    const { left } = bar.getBoundingClientRect();
    const distance = (/** @type {Element} */ other) =>
        Math.abs(other.getBoundingClientRect().left - left);
    barsIn(rows[rows.indexOf(lanes) + step])
        .sort((a, b) => distance(a) - distance(b))[0]
        ?.focus();
}

/** @param {Bar} bar */
export function stateOf(bar) {
    if (bar.kind === "ended") return bar.outcome ?? "ended";
    return bar.kind === "live"
        ? bar.outcome
            ? "stopping"
            : "running"
        : bar.kind === "pinned"
          ? "next"
          : bar.kind;
}

/** @param {Bar} bar */
function protection(bar) {
    const until = bar.protected_until_ms ?? 0;
    if (!bar.allocated) return "none: unallocated, and free";
    if (bar.kind !== "live") return until ? `for ${duration(until - bar.start_ms)}` : null;
    return !until
        ? "from its start"
        : until > now()
          ? `until ${moment(until, now(), true)}`
          : "over: it may be preempted";
}

/** @param {Bar} bar @param {string} node */
export function tip(bar, node) {
    const at = (/** @type {number | null} */ ms) => (ms ? moment(ms, now(), true) : null);
    const begun = bar.kind === "live" || bar.kind === "ended";
    /** @param {HTMLElement} element */
    const hook = element => {
        const { offsetWidth, offsetHeight } = element,
            below = pointer.bottom + 6;
        element.style.left = `${Math.max(Math.min(pointer.x, innerWidth - offsetWidth - 24), 8)}px`;
        element.style.top = `${below + offsetHeight < innerHeight ? below : pointer.top - offsetHeight - 6}px`;
    };
    return h(
        "div.tip",
        { role: "tooltip", id: "tip", hook },
        h("header", null, h("strong", null, bar.name), badge(stateOf(bar))),
        facts([
            ["Job", `${bar.job}${bar.attempt ? `, attempt ${bar.attempt}` : ""}, of ${bar.user}`],
            ["Budget", h("span.key", null, swatch(bar.budget), bar.budget)],
            ["Holds", `${count(bar.size, context.unit)} on ${node}`],
            [begun ? "Started" : "Starts by", at(bar.start_ms)],
            ["Protection", protection(bar)],
            [bar.kind === "ended" ? "Ended" : "Gone by", at(bar.end_ms)],
            ["Stopping", bar.kind === "live" && bar.outcome && words(bar.outcome)],
        ]),
    );
}
