// One member's output, followed as it is written.
import { address } from "../app/api.js";
import { h, redraw } from "../app/dom.js";
import { sentence } from "../app/format.js";
import { prose } from "../app/parts.js";

const FIRST_LINES = 500;
const KEPT_CHARACTERS = 200_000;
const RETRY_MS = 3000;
const ESCAPES = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(\x07|\x1b\\)/g;

/**
 * @typedef {object} Follower
 * @property {string} url
 * @property {EventSource} stream
 * @property {{key: number, text: string, stderr: boolean}[]} runs
 * @property {boolean} ended
 * @property {string} problem
 * @property {number} retryAt
 * @property {boolean} pinned Whether the reader is at the end, and so wants to stay there.
 */

/** @type {Follower | null} */
let follower = null;
let serial = 0,
    frame = 0;

/**
 * As a terminal would leave it, without the colours.
 * @param {string} text
 */
const settle = text =>
    text
        .replace(ESCAPES, "")
        .split("\n")
        .map(line => line.slice(line.lastIndexOf("\r", line.search(/\r*$/) - 1) + 1))
        .join("\n");

/** @param {Follower} own @param {{text: string, stderr: boolean}} piece */
function append({ runs }, { text, stderr }) {
    const last = runs[runs.length - 1];
    // Only the unfinished line can still change.
    if (last?.stderr === stderr) {
        const start = last.text.lastIndexOf("\n") + 1;
        last.text = last.text.slice(0, start) + settle(last.text.slice(start) + text);
    } else {
        runs.push({ key: serial++, text: settle(text), stderr });
    }
    let excess = runs.reduce((sum, run) => sum + run.text.length + 100, -KEPT_CHARACTERS);
    while (runs.length > 1 && excess >= runs[0].text.length)
        excess -= (runs.shift()?.text.length ?? 0) + 100;
    if (excess > 0) runs[0].text = runs[0].text.slice(excess);
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(redraw);
}

/** @param {string} url @returns {Follower} */
function follow(url) {
    const stream = new EventSource(url);
    /** @type {Follower} */
    const own = {
        url,
        stream,
        runs: [],
        ended: false,
        problem: "",
        retryAt: Infinity,
        pinned: true,
    };
    /** @param {string} problem */
    const finish = (problem, again = false) => {
        stream.close();
        Object.assign(own, {
            ended: true,
            problem,
            retryAt: again ? performance.now() + RETRY_MS : Infinity,
        });
        redraw();
    };
    stream.addEventListener("output", event => append(own, JSON.parse(event.data)));
    stream.addEventListener("end", () => finish(""));
    stream.addEventListener("failure", event => {
        const { code, message } = JSON.parse(event.data);
        finish(sentence(message), ["busy", "unavailable"].includes(code));
    });
    // While it is not closed, the browser resumes it from the last event.
    stream.onerror = () =>
        stream.readyState === EventSource.CLOSED &&
        finish("The output cannot be reached now. Its node may be away.", true);
    return own;
}

export function stopFollowing() {
    follower?.stream.close();
    follower = null;
}

/** @param {number} job @param {number} attempt @param {number} rank */
export function output(job, attempt, rank) {
    // As in live.js, a hidden tab gives up its connection.
    if (document.hidden) {
        stopFollowing();
        return null;
    }
    const url = address(`/v1/jobs/${job}/output/events`, { attempt, rank, lines: FIRST_LINES });
    if (follower?.url !== url || performance.now() > follower.retryAt) {
        stopFollowing();
        follower = follow(url);
    }
    const own = follower;
    return [
        h(
            "pre.output",
            {
                key: url,
                tabindex: 0,
                role: "log",
                "aria-label": "Output",
                "aria-live": "off",
                hook: (/** @type {HTMLElement} */ pre) =>
                    own.pinned && (pre.scrollTop = pre.scrollHeight),
                onscroll: (/** @type {any} */ { target }) =>
                    (own.pinned = target.scrollHeight - target.scrollTop - target.clientHeight < 8),
            },
            own.runs.map(({ key, text, stderr }) =>
                h("span", { key, class: stderr && "stderr" }, text),
            ),
            !own.runs.length &&
                !own.problem &&
                h(
                    "span.quiet",
                    null,
                    own.ended ? "It wrote nothing." : "Nothing has been written yet.",
                ),
        ),
        h(
            "p.quiet",
            null,
            prose(
                own.problem ||
                    `${own.ended ? "The output has ended." : "Following."} ` +
                        `\`allot logs ${job}\` prints all of it.`,
            ),
        ),
    ];
}
