// What every view draws on: who is looking, the chosen pool, and each team's colour.
import { get, keep } from "./api.js";
import { noteReplicas } from "./failover.js";
import { MINUTE } from "./format.js";

const COLOURS = 7;

export const context = {
    /** @type {Session | null} */
    session: null,
    /** @type {Pool[]} */
    pools: [],
    pool: "default",
    /** Of the pool: "GPU" or "core". */
    unit: "GPU",
    /**
     * The budgets that have a colour of their own.
     * @type {string[]}
     */
    teams: [],
    moreTeams: false,
};

/**
 * The highest budgets that have siblings, or the largest of them if there are more than colours.
 * @param {Budget[]} budgets
 */
export function teamsOf(budgets) {
    for (let depth = 1; ; depth++) {
        const level = budgets.filter(({ budget }) => budget.split("/").length === depth);
        if (level.length !== 1 || level[0].leaf)
            return level
                .sort((a, b) => b.share - a.share)
                .slice(0, COLOURS)
                .sort((a, b) => (a.budget < b.budget ? -1 : 1));
    }
}

/** @param {string} path @param {string} top */
export const isWithin = (path, top) => path === top || path.startsWith(`${top}/`);

/**
 * The name of its colour in base.css.
 * @param {string} path
 */
export const teamHue = path => `team-${context.teams.findIndex(team => isWithin(path, team)) + 1}`;

/** @param {string} path */
export const teamColour = path => ({ "--team": `var(--${teamHue(path)})` });

/** @param {string} role */
export const hasRole = role => !!context.session?.user.roles.includes(role);

/** For a heading. */
export const units = () => (context.unit === "GPU" ? "GPUs" : "Cores");

/**
 * A reply about a CPU pool has its amounts in fields that say "core" for "gpu". This copies them
 * over their twins, so that views need only the one set of names.
 * @param {any} reply
 */
export function inPoolUnit(reply) {
    if (context.unit !== "core" || !reply || typeof reply !== "object") return reply;
    for (const [name, value] of Object.entries(reply))
        if (name.includes("core")) reply[name.replace("core", "gpu")] = value;
        else inPoolUnit(value);
    return reply;
}

export const mayChange = () => !context.session?.read_only;

/** @param {string} path */
export const manages = path =>
    hasRole("administrator") || !!context.session?.user.manages.some(top => isWithin(path, top));

/** @param {Route} route */
export async function loadContext(route) {
    /** @type {[Session, {pools: Pool[]}, Budgets]} */
    const [session, { pools }, { budgets }] = await keep("context", MINUTE, async () => {
        const answers = await Promise.all([
            get("/v1/session"),
            get("/v1/pools"),
            get("/v1/budgets"),
        ]);
        noteReplicas(answers[0]);
        return answers;
    });
    const pool = route.params.pool ?? (pools.find(({ nodes }) => nodes) ?? pools[0]).name;
    const unit = pools.find(({ name }) => name === pool)?.unit === "cores" ? "core" : "GPU";
    const teams = teamsOf(budgets).map(({ budget }) => budget);
    const moreTeams = budgets.some(
        ({ budget, leaf }) => leaf && !teams.some(team => isWithin(budget, team)),
    );
    Object.assign(context, { session, pools, pool, unit, teams, moreTeams });
}
