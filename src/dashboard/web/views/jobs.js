import { get } from "../app/api.js";
import { h } from "../app/dom.js";
import { count, duration, moment, number, relative } from "../app/format.js";
import { now } from "../app/live.js";
import {
    badge,
    budgetLink,
    card,
    choice,
    empty,
    heading,
    jobLink,
    pager,
    poolMenu,
    prose,
    searchBox,
    table,
} from "../app/parts.js";
import { amended, link } from "../app/router.js";

const PAGE_JOBS = 50;
// The server looks at only so many jobs for one answer, so a rare match can take several.
const REQUESTS_MAX = 40;

/**
 * Each choice's label and states.
 * @type {Map<string, string[]>}
 */
const SHOWS = new Map([
    ["", ["All", ""]],
    ["running", ["Running", "starting,running,stopping"]],
    ["waiting", ["Waiting", "queued"]],
    ["ended", ["Ended", "succeeded,failed,cancelled,preempted"]],
    ["failed", ["Failed", "failed"]],
]);

/** @param {JobBasics} job */
export const jobBadge = job => badge(job.held && job.state === "queued" ? "held" : job.state);

/** @param {JobBasics} job */
export const arrayIndex = job =>
    job.array_index !== null && h("span.quiet", null, ` [${job.array_index}]`);

/** @param {JobBasics} job */
export const jobSize = job =>
    job.gpus ? count(job.gpus, "GPU") : count(job.cores ?? (job.cpus ?? 0) * job.nodes, "core");

/** @param {JobSummary} job */
function elapsed(job) {
    if (job.end_ms)
        return job.start_ms ? `ran ${duration(job.end_ms - job.start_ms)}` : "never ran";
    return job.state === "queued" || !job.start_ms
        ? `submitted ${relative(Math.min(job.submit_ms, now()), now())}`
        : `for ${duration(now() - job.start_ms)}`;
}

/**
 * The one thing most worth knowing about it.
 * @param {JobSummary} job
 */
function remark(job) {
    const until = job.protected_until_ms ?? 0;
    if (job.end_ms)
        return `${job.state === "failed" && job.exit_code ? `exit ${job.exit_code}, ` : ""}${relative(job.end_ms, now())}`;
    if (job.idle) return badge("held", `idle for ${duration(job.idle_ms ?? 0)}`);
    if (job.promised_start_ms)
        return h("strong", null, `promised by ${moment(job.promised_start_ms, now())}`);
    if (job.begin_ms && job.begin_ms > now()) return `not before ${moment(job.begin_ms, now())}`;
    if (job.booking) return `in booking ${job.booking}`;
    if (!job.min_runtime_ms) return "unallocated";
    if (job.state === "queued")
        return job.preemptions
            ? `preempted ${count(job.preemptions, "time")}`
            : `needs ${duration(job.min_runtime_ms)} protected`;
    return until > now() ? `protected for ${duration(until - now())}` : until ? "preemptible" : "";
}

/** @param {JobSummary[]} jobs */
const jobTable = jobs =>
    table("Jobs", jobs, job => job.id, [
        ["Job", "number quiet", job => job.id],
        ["Name", "name", job => [jobLink(job.id, job.name), arrayIndex(job)]],
        ["State", "", jobBadge],
        ["Budget", "wide", job => budgetLink(job.budget)],
        [
            "User",
            "wider",
            job => h("a.plain", { href: amended({ user: job.user, after: null }) }, job.user),
        ],
        ["Size", "number", jobSize],
        ["Time", "wide", elapsed],
        ["Note", "wider quiet", remark],
    ]);

/** @param {JobsPage} page @param {Route} route */
function nothing(page, { params }) {
    if (!page.last_job)
        return empty("No jobs yet", prose("Try `allot run --budget NAME --gpus 1 -- hostname`."));
    if (page.next) return empty("No match so far", "There are older jobs to look through.");
    const narrowed = params.q || params.budget || params.user || params.after;
    return empty(
        narrowed || !params.show ? "No job matches" : `No ${params.show} jobs`,
        h("a", { href: link("jobs", "", { pool: null }) }, "Show every job"),
    );
}

/** @type {View<JobsPage>} */
export const jobs = {
    title: () => "Jobs",

    async load({ params }) {
        const { budget, user, pool, q, show = "" } = params,
            states = SHOWS.get(show)?.[1];
        const query = {
            budget,
            user,
            pool,
            states,
            search: q,
            newest_first: true,
            all: !["running", "waiting"].includes(show),
        };
        /** @type {JobsPage} */
        const found = { jobs: [], next: Number(params.after) || null, last_job: 0 };
        for (let requests = 0; requests < REQUESTS_MAX; requests++) {
            /** @type {JobsPage} */
            const page = await get("/v1/jobs", {
                ...query,
                after: found.next,
                limit: PAGE_JOBS - found.jobs.length,
            });
            Object.assign(found, page, { jobs: [...found.jobs, ...page.jobs] });
            if (!found.next || found.jobs.length === PAGE_JOBS) break;
        }
        return found;
    },

    draw(page, route) {
        const { params } = route;
        return [
            heading(
                "Jobs",
                "Newest first",
                ["budget", "user"].map(
                    name =>
                        params[name] &&
                        h(
                            "a.button",
                            {
                                href: amended({ [name]: null, after: null }),
                                "aria-label": `Stop filtering by ${name}`,
                            },
                            `${name}: ${params[name]} ×`,
                        ),
                ),
                searchBox("Name, user, budget or id", route),
                poolMenu("All pools", params.pool ?? ""),
                choice(
                    "State",
                    "show",
                    params.show ?? "",
                    [...SHOWS].map(([name, [label]]) => [name, label]),
                ),
            ),
            card(
                "flush",
                null,
                null,
                page.jobs.length ? jobTable(page.jobs) : nothing(page, route),
                !!(page.next || params.after) &&
                    pager(`${number(page.jobs.length)} on this page`, route, page.next, [
                        "Newest",
                        "Older",
                    ]),
            ),
        ];
    },
};
