import { Failure, change, get } from "../app/api.js";
import { context, hasRole, manages, mayChange } from "../app/context.js";
import { ask } from "../app/dialogs.js";
import { h } from "../app/dom.js";
import { SECOND, count, duration, memory, sentence } from "../app/format.js";
import { now } from "../app/live.js";
import {
    badge,
    budgetLink,
    card,
    empty,
    facts,
    heading,
    menu,
    meter,
    nodeLink,
    prose,
    table,
    time,
    timeAndDistance,
} from "../app/parts.js";
import { amend, link } from "../app/router.js";
import { output, stopFollowing } from "./job_output.js";
import { arrayIndex, jobBadge, jobSize } from "./jobs.js";

const SHOWN_ATTEMPTS = 50,
    SHOWN_NODES = 6;

/** @param {Job} job */
const isOwn = job => job.user === context.session?.user.name;

/**
 * As it would be typed.
 * @param {string[]} command
 */
const quoted = command =>
    command
        .map(word => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`))
        .join(" ");

/** @param {Job} job @param {boolean} shielded @param {boolean} force */
function effectOfCancelling(job, shielded, force) {
    if (job.state === "queued") return "It leaves the queue, and will not run.";
    const stop = `It gets its stop notice now, and is killed after ${duration(job.grace_ms)}.`;
    if (force) return `This breaks the protection that ${job.user} was promised. ${stop}`;
    return shielded
        ? `It belongs to ${job.user} and is protected, so it stops when that protection ends.`
        : stop;
}

/** @param {Job} job */
function cancel(job) {
    const shielded =
        !isOwn(job) &&
        job.min_runtime_ms > 0 &&
        (job.state === "starting" || (job.protected_until_ms ?? 0) > now());
    const force = shielded && hasRole("administrator");
    ask({
        title: `Cancel job ${job.id}?`,
        body: [
            h("p", null, h("strong", null, job.name)),
            h("p", null, effectOfCancelling(job, shielded, force)),
            !isOwn(job) &&
                h(
                    "label.field",
                    null,
                    "Reason, for the ledger",
                    h("input", { name: "reason", maxlength: 200, required: force }),
                ),
        ],
        verb: force ? "Break its protection" : "Cancel the job",
        refusal: "Keep it",
        async act(form) {
            const body = { reason: form.get("reason") || undefined, force };
            const { note } = await change(`/v1/jobs/${job.id}/cancel`, body);
            return note ? sentence(note) : `Job ${job.id} is cancelled.`;
        },
    });
}

/** @param {Job} job @param {Why} why */
function explanation(job, why) {
    const start = job.attempts.at(-1)?.start_ms,
        until = job.protected_until_ms;
    return card(
        "why",
        job.state === "queued"
            ? "Why it is waiting"
            : job.end_ms
              ? "How it ended"
              : "Where it stands",
        null,
        h("p.answer", null, prose(sentence(why.answer))),
        !!start &&
            !!until &&
            until > now() &&
            h(
                "div.protection",
                null,
                meter({ solid: (now() - start) / (until - start), budget: job.budget }),
                h("span.quiet", null, "protected until ", time(until)),
            ),
        facts([
            ["Promised to start by", timeAndDistance(why.promised_start_ms)],
            ["Estimated start", timeAndDistance(why.estimated_start_ms)],
        ]),
    );
}

/** @param {Job} job */
const details = job =>
    card(
        "details",
        "Request",
        null,
        facts([
            ["Budget", budgetLink(job.budget)],
            ["User", h("a.plain", { href: link("jobs", "", { user: job.user }) }, job.user)],
            ["Pool", job.pool],
            ["Size", `${jobSize(job)} on ${count(job.nodes, "node")}`],
            [
                "Options",
                job.options
                    ?.map(
                        ({ pool, gpus, cores }) =>
                            `${gpus ? count(gpus, "GPU") : count(cores, "core")} in ${pool}`,
                    )
                    .join(", or "),
            ],
            [
                "Each node",
                [job.cpus && count(job.cpus, "core"), job.memory_mib && memory(job.memory_mib)]
                    .filter(Boolean)
                    .join(", "),
            ],
            [
                "Minimum runtime",
                job.min_runtime_ms ? duration(job.min_runtime_ms) : "none: unallocated, and free",
            ],
            ["Time limit", job.time_limit_ms && duration(job.time_limit_ms)],
            ["Grace", duration(job.grace_ms)],
            ["Priority", job.priority],
            ["Requires", job.require.join(", ")],
            ["Within one", job.within],
            ["Booking", job.booking],
            ["Not before", timeAndDistance(job.begin_ms)],
            ["Must start by", timeAndDistance(job.start_by_ms)],
            ["Submitted", timeAndDistance(job.submit_ms)],
            ["Ended", timeAndDistance(job.end_ms)],
            ["Exit code", job.exit_code?.toString()],
            ["Command", job.command && h("code.block", null, quoted(job.command))],
            ["Directory", job.directory && h("code.block", null, job.directory)],
        ]),
    );

/** @param {Job} job */
const attempts = job =>
    card(
        "attempts flush",
        "Attempts",
        job.attempts.length > SHOWN_ATTEMPTS &&
            h("span.quiet", null, `the last ${SHOWN_ATTEMPTS} of ${job.attempts.length}`),
        table("Attempts", job.attempts.slice(-SHOWN_ATTEMPTS).reverse(), each => each.attempt, [
            ["#", "number quiet", each => each.attempt],
            ["Outcome", "", each => badge(each.outcome ?? job.state)],
            [
                "Nodes",
                "wrap",
                ({ nodes }) => [
                    nodes.slice(0, SHOWN_NODES).map(name => [nodeLink(name), " "]),
                    nodes.length > SHOWN_NODES && `and ${nodes.length - SHOWN_NODES} more`,
                ],
            ],
            ["Started", "wide", each => time(each.start_ms)],
            [
                "Ran",
                "number",
                each => !!each.start_ms && duration((each.end_ms ?? now()) - each.start_ms),
            ],
            ["Reason", "wide wrap quiet", each => each.reason && prose(each.reason)],
        ]),
    );

/** @param {Job} job @param {Route} route */
function outputCard(job, { params }) {
    const started = job.attempts.filter(each => each.start_ms);
    const attempt = started.find(each => each.attempt === Number(params.attempt)) ?? started.at(-1);
    if (!isOwn(job) && !hasRole("administrator"))
        return card(
            "",
            null,
            null,
            empty("Its output is private", `Only ${job.user} and administrators may read it.`),
        );
    if (!attempt)
        return card(
            "",
            null,
            null,
            empty(
                "No output",
                job.end_ms ? "It never started." : "It will appear here once the job starts.",
            ),
        );
    const rank = attempt.nodes[Number(params.rank)] ? Number(params.rank) : 0;
    return card(
        "",
        "Output",
        h(
            "div.controls",
            null,
            started.length > 1 &&
                menu(
                    "Attempt",
                    String(attempt.attempt),
                    started
                        .slice(-SHOWN_ATTEMPTS)
                        .map(each => [String(each.attempt), `Attempt ${each.attempt}`]),
                    value => amend({ attempt: value }),
                ),
            attempt.nodes.length > 1 &&
                menu(
                    "Rank",
                    String(rank),
                    attempt.nodes.map((name, place) => [String(place), `Rank ${place}: ${name}`]),
                    value => amend({ rank: value }),
                ),
        ),
        output(job.id, attempt.attempt, rank),
    );
}

/** @type {View<[Job, Why]>} */
export const job = {
    title: ({ item }) => `Job ${item}`,
    leave: stopFollowing,
    // An explanation counts down.
    pace: ([job]) => (job.end_ms ? undefined : 5 * SECOND),

    async load({ item }) {
        if (!/^\d+$/.test(item)) throw new Failure(404, "a job is named by its number");
        return Promise.all([get(`/v1/jobs/${item}`), get(`/v1/jobs/${item}/why`)]);
    },

    draw: ([job, why], route) => [
        heading(
            [h("span", null, job.name, arrayIndex(job)), jobBadge(job)],
            [h("a", { href: link("jobs") }, "Jobs"), ` / ${job.id}`],
            h(
                "a.button",
                {
                    href: link("timeline", "", {
                        job: job.id,
                        pool: context.pools.length > 1 && job.pool,
                    }),
                },
                "See on the timeline",
            ),
            !job.end_ms &&
                mayChange() &&
                (isOwn(job) || manages(job.budget)) &&
                h("button.button.danger", { onclick: () => cancel(job) }, "Cancel job"),
        ),
        h(
            "div.columns",
            null,
            h(
                "div.stack",
                null,
                explanation(job, why),
                outputCard(job, route),
                !!job.attempts.length && attempts(job),
            ),
            details(job),
        ),
    ],
};
