import { get, keep } from "../app/api.js";
import { chart, colour, hatching, levels } from "../app/charts.js";
import { context, inPoolUnit, teamsOf, units } from "../app/context.js";
import { h } from "../app/dom.js";
import { DAY, HOUR, MINUTE, SECOND, count, duration, number, percent } from "../app/format.js";
import { now } from "../app/live.js";
import {
    badge,
    budgetLink,
    card,
    choice,
    empty,
    heading,
    legendKey,
    meter,
    poolMenu,
    prose,
    tile,
    width,
} from "../app/parts.js";
import { link } from "../app/router.js";

// A healthy follower trails by the entries that are on their way.
const LAG_IN_FLIGHT = 16;
const QUARTER = 15 * MINUTE;

/**
 * Each one's length, and the step of its report.
 * @type {Map<string, number[]>}
 */
const RANGES = new Map([
    ["15m", [QUARTER, QUARTER]],
    ["1h", [HOUR, QUARTER]],
    ["6h", [6 * HOUR, QUARTER]],
    ["24h", [DAY, QUARTER]],
    ["7d", [7 * DAY, HOUR]],
    ["30d", [30 * DAY, 4 * HOUR]],
]);

/**
 * @typedef {{activity: Activity, report: Report, teams: Budget[], cluster: Cluster, range: string,
 *            points: Point[]}} Data
 */

/**
 * The report's coarse steps, and the fine ones from where those begin.
 * @param {Activity} activity @param {Report} report @param {number} since @returns {Point[]}
 */
function joinPoints({ points }, { timeline = [] }, since) {
    // Beside a week of steps, an hour of fine ones would be a smear.
    const fine = now() - (timeline[0]?.from_ms ?? now()) > 7 * HOUR ? points.slice(-1) : points;
    const coarse = timeline
        .filter(step => step.to_ms > since)
        .map(step => ({
            at_ms: Math.max(step.from_ms, since),
            capacity: step.gpus,
            allocated: step.allocated_gpus,
            unallocated: step.unallocated_gpus,
            waiting_jobs: step.waiting_jobs,
        }));
    return [...coarse.filter(point => point.at_ms < fine[0].at_ms - 5 * SECOND), ...fine];
}

/** @param {Data} data */
function tiles({ activity, report }) {
    const present = activity.points[activity.points.length - 1];
    const used = present.allocated + present.unallocated,
        { waits } = report;
    const nodes = activity.nodes.reduce((sum, { nodes }) => sum + nodes, 0);
    const others = activity.nodes.filter(({ state }) => state !== "up");
    const up = others.reduce((left, { nodes }) => left - nodes, nodes);
    return h(
        "div.tiles",
        null,
        tile(
            "Occupancy",
            percent(used / present.capacity || 0),
            `${number(used)} of ${count(present.capacity, context.unit)}`,
            link("timeline"),
        ),
        tile(
            "Running",
            number(activity.running_jobs),
            `${count(present.unallocated, context.unit)} unallocated`,
            link("jobs", "", { show: "running" }),
        ),
        tile(
            "Waiting",
            number(present.waiting_jobs),
            `${number(activity.promised_jobs)} with a promised start`,
            link("jobs", "", { show: "waiting" }),
        ),
        tile(
            "Median wait",
            waits.jobs ? duration(waits.p50_ms ?? 0) : "–",
            waits.jobs
                ? `90th percentile ${duration(waits.p90_ms ?? 0)}`
                : "no starts in this period",
            link("jobs"),
        ),
        tile(
            "Owed time delivered",
            report.owed_delivered_pct === null ? "–" : percent(report.owed_delivered_pct / 100),
            count(report.preemptions, "preemption"),
            link("budgets"),
        ),
        tile(
            "Nodes up",
            [number(up), h("small", null, ` of ${number(nodes)}`)],
            others.map(({ state, nodes }) => `${number(nodes)} ${state}`).join(", ") ||
                "all in service",
            link("nodes"),
        ),
    );
}

/** @param {Data} data */
const occupancy = ({ points }) =>
    card(
        "occupancy",
        `${units()} in use`,
        h(
            "div.legend",
            null,
            legendKey("solid", "Allocated"),
            legendKey("hatched", "Unallocated"),
            legendKey("rule", "Capacity"),
        ),
        chart("Allocated and unallocated use over time, against capacity", points, () =>
            levels(points, [
                {
                    label: "Allocated",
                    value: point => point.allocated,
                    fill: "origin",
                    borderColor: colour("accent"),
                    backgroundColor: `${colour("team-1")}a0`,
                },
                {
                    label: "Unallocated",
                    value: point => point.unallocated,
                    fill: "-1",
                    borderWidth: 1,
                    borderColor: colour("team-1"),
                    backgroundColor: hatching("team-1"),
                },
                {
                    label: "Capacity",
                    value: point => point.capacity,
                    stack: "capacity",
                    borderColor: colour("quiet"),
                    borderDash: [4, 4],
                    borderWidth: 1,
                },
            ]),
        ),
    );

/** @param {Data} data */
const queue = ({ points }) =>
    card(
        "queue",
        "Jobs waiting",
        null,
        chart("The length of the queue over time", points, () =>
            levels(points, [
                {
                    label: "Waiting",
                    value: point => point.waiting_jobs,
                    fill: "origin",
                    borderColor: colour("ink"),
                    backgroundColor: `${colour("quiet")}28`,
                },
            ]),
        ),
    );

const noBudgets = () =>
    empty("No budgets yet", prose("Make one with `allot budget set NAME --weight 1`."));

/** @param {Data} data */
function holders({ teams, points }) {
    const { capacity } = points[points.length - 1];
    const held = (/** @type {Budget} */ team) => team.gpus_allocated + team.gpus_unallocated;
    const scale = 1.05 * Math.max(...teams.flatMap(team => [held(team), team.share * capacity]));
    return card(
        "holders",
        context.moreTeams ? "Held now by the largest teams" : "Held now",
        h("div.legend", null, legendKey("mark", "Share")),
        teams.length
            ? h(
                  "ul.bars",
                  null,
                  teams.map(team =>
                      h(
                          "li",
                          { key: team.budget },
                          budgetLink(team.budget),
                          h(
                              "span",
                              null,
                              h("strong", null, count(held(team), context.unit)),
                              h("span.quiet", null, ` · share ${number(team.share * capacity, 1)}`),
                          ),
                          meter({
                              solid: team.gpus_allocated / scale,
                              hatched: team.gpus_unallocated / scale,
                              mark: (team.share * capacity) / scale,
                              budget: team.budget,
                          }),
                      ),
                  ),
              )
            : noBudgets(),
    );
}

/** @param {Data} data */
function waits({ teams, report }) {
    const rows = report.budgets.filter(
        ({ budget, waits }) => waits.jobs && teams.some(team => team.budget === budget),
    );
    const scale = Math.max(SECOND, ...rows.map(({ waits }) => waits.p90_ms ?? 0));
    return card(
        "waits",
        "Wait to start",
        h("div.legend", null, legendKey("dot", "Median"), legendKey("ring", "90th percentile")),
        rows.length
            ? h(
                  "ul.spans",
                  null,
                  rows.map(({ budget, waits }) => {
                      const median = waits.p50_ms ?? 0,
                          most = waits.p90_ms ?? 0;
                      return h(
                          "li",
                          { key: budget },
                          budgetLink(budget),
                          h(
                              "span.span",
                              {
                                  style: {
                                      "--from": width(median / scale),
                                      "--to": width(most / scale),
                                  },
                              },
                              h("i.swatch.ring"),
                              h("i.swatch.dot"),
                          ),
                          h(
                              "span",
                              null,
                              h("strong", null, duration(median)),
                              h("span.quiet", null, ` · ${duration(most)}`),
                          ),
                      );
                  }),
              )
            : empty(
                  "No waits to show",
                  "No job with a minimum runtime has started in this period.",
              ),
    );
}

/** @param {Data} data */
function replicas({ cluster }) {
    const sites = [...new Set(cluster.replicas.map(({ site }) => site))].sort();
    const alive = cluster.replicas.filter(({ role }) => role !== "down").length;
    return card(
        "replicas",
        "Replicas",
        h("span.quiet", null, `${alive} of ${cluster.replicas.length} answering`),
        h(
            "ul.sites",
            null,
            sites.map(site =>
                h(
                    "li",
                    { key: site },
                    h("span.label", null, site || "No site"),
                    h(
                        "ul",
                        null,
                        cluster.replicas
                            .filter(replica => replica.site === site)
                            .map(({ name, role, lag, stage }) =>
                                h(
                                    "li",
                                    { key: name },
                                    h("strong", null, name),
                                    h(
                                        "span.quiet",
                                        null,
                                        role === "down"
                                            ? ""
                                            : stage !== "voting"
                                              ? stage
                                              : lag && lag > LAG_IN_FLIGHT
                                                ? `${number(lag)} entries behind`
                                                : "up to date",
                                    ),
                                    badge(role),
                                ),
                            ),
                    ),
                ),
            ),
        ),
    );
}

/** @type {View<Data>} */
export const overview = {
    title: () => "Overview",

    async load({ params }) {
        const { pool } = context,
            asked = RANGES.get(params.range ?? "");
        /** @type {[Activity, Budgets, Cluster]} */
        const [activity, { budgets }, cluster] = await Promise.all([
            get("/v1/activity", { pool, since_ms: now() - (asked?.[0] ?? HOUR) }),
            get("/v1/budgets", { pool }).then(inPoolUnit),
            get("/v1/cluster"),
        ]);
        const young = activity.now_ms - (activity.began_ms ?? activity.now_ms) < 6 * HOUR;
        const range = (asked && params.range) || (young ? "1h" : "24h");
        const [length, step_ms] = RANGES.get(range) ?? [],
            since_ms = activity.now_ms - length;
        const report = await keep(`report ${pool} ${range}`, 5 * SECOND, () =>
            get("/v1/reports/owed", { pool, since_ms, step_ms }).then(inPoolUnit),
        );
        const points = joinPoints(activity, report, since_ms);
        return { activity, report, cluster, range, points, teams: teamsOf(budgets) };
    },

    draw: data => [
        heading(
            "Overview",
            `How the ${context.unit}s of the ${context.pool} pool are being used`,
            poolMenu(),
            choice(
                "Period",
                "range",
                data.range,
                [...RANGES.keys()].map(name => [name, name]),
            ),
        ),
        data.activity.began_ms
            ? [
                  tiles(data),
                  h(
                      "div.board",
                      null,
                      occupancy(data),
                      holders(data),
                      queue(data),
                      waits(data),
                      replicas(data),
                  ),
              ]
            : [
                  card(
                      "",
                      null,
                      null,
                      empty(
                          "No node has joined this pool",
                          prose(
                              "Add one with `allot node add NAME`, and start `allot-executor` on it.",
                          ),
                      ),
                  ),
                  replicas(data),
              ],
    ],
};
