// New weights: typed, tried on the cluster as a dry run, and then applied.
import { change, forget, post } from "../app/api.js";
import { context, hasRole, inPoolUnit, manages } from "../app/context.js";
import { announce } from "../app/dialogs.js";
import { h, redraw } from "../app/dom.js";
import { count, number, percent, rough, sentence } from "../app/format.js";
import { reload } from "../app/loader.js";
import { card, menu, meter, prose, swatch } from "../app/parts.js";

const TYPING_MS = 250;
const SHOWN_CHANGES = 100;

/**
 * @typedef {object} Draft
 * @property {string} pool Where the weights count; "" is in every pool.
 * @property {Map<string, string>} typed By budget, where it differs from the weight.
 * @property {Rehearsal | null} preview
 * @property {boolean} current Whether the preview is of what is typed now.
 * @property {string} problem
 */

/** @type {Draft | null} */
let draft = null;
let timer = 0,
    turn = 0;

export const isEditing = () => !!draft;

/**
 * A budget's weight belongs to whoever manages its parent.
 * @param {string} path
 */
export const mayWeigh = path =>
    hasRole("administrator") ||
    (path.includes("/") && manages(path.slice(0, path.lastIndexOf("/"))));

export function startEditing(pool = "") {
    draft = { pool, typed: new Map(), preview: null, current: false, problem: "" };
    redraw();
}

export function stopEditing() {
    draft = null;
    redraw();
}

/** @param {string} text */
const isWeight = text => /^(\d+(\.\d{0,6})?|\.\d{1,6})$/.test(text);

/** @param {Draft} own */
const request = ({ typed, pool }) => ({
    budgets: [...typed].map(([budget, text]) => ({ budget, weight: Number(text) })),
    pool: pool || undefined,
});

/** Call too when the budgets have been read again, since another manager may have changed them. */
export async function rehearse() {
    const own = draft,
        mine = ++turn;
    if (!own) return;
    const wrong = [...own.typed].find(([, text]) => !isWeight(text));
    let preview = null,
        problem = wrong
            ? `The weight of ${wrong[0]} must be a number, 0 or more, such as 2 or 0.5.`
            : "";
    try {
        if (!wrong && own.typed.size)
            preview = inPoolUnit(await post("/v1/budgets/dry-run", request(own)));
    } catch (failure) {
        problem = sentence(/** @type {Error} */ (failure).message);
    }
    if (mine === turn) Object.assign(own, { preview, problem, current: true });
    redraw();
}

/** @param {Draft} own */
async function apply(own) {
    own.current = false;
    redraw();
    try {
        await change("/v1/budgets", request(own));
        announce(`Changed ${count(own.typed.size, "weight")}.`);
        stopEditing();
        forget();
        reload();
    } catch (failure) {
        Object.assign(own, {
            problem: sentence(/** @type {Error} */ (failure).message),
            current: true,
        });
        redraw();
    }
}

/** @param {Budget} row */
export function weightCell(row) {
    const own = draft;
    if (!own || !mayWeigh(row.budget)) return number(row.weight, 3);
    const weight = own.pool ? row.weight : row.usual_weight,
        typed = own.typed.get(row.budget);
    return h("input.weight", {
        inputmode: "decimal",
        "aria-label": `Weight of ${row.budget}`,
        value: typed ?? String(weight),
        class: typed !== undefined && "changed",
        "aria-invalid": typed !== undefined && !isWeight(typed) && "true",
        oninput(/** @type {any} */ event) {
            const text = event.target.value.trim();
            if (isWeight(text) && Number(text) === weight) own.typed.delete(row.budget);
            else own.typed.set(row.budget, text);
            own.current = false;
            turn++;
            clearTimeout(timer);
            timer = setTimeout(rehearse, TYPING_MS);
            redraw();
        },
    });
}

/** @param {Rehearsal} preview */
function effects({ changes, left_out }) {
    const here = changes.filter(({ pool }) => pool === context.pool);
    const shown = here.slice(0, SHOWN_CHANGES),
        rest = changes.length - shown.length + left_out;
    const scale =
        1.05 * Math.max(...shown.flatMap(({ share, share_before }) => [share, share_before]));
    return [
        !here.length && h("p.quiet", null, "No share in this pool would change."),
        h(
            "ul.bars",
            null,
            shown.map(each => {
                const gain = each.gpu_hours_a_week - each.gpu_hours_a_week_before;
                return h(
                    "li",
                    { key: each.budget },
                    h("span.key", null, swatch(each.budget), h("span", null, each.budget)),
                    h(
                        "span",
                        null,
                        h("span.quiet", null, `${percent(each.share_before, 1)} → `),
                        h("strong", null, percent(each.share, 1)),
                    ),
                    meter({
                        solid: each.share / scale,
                        mark: each.share_before / scale,
                        budget: each.budget,
                    }),
                    h(
                        "small.quiet",
                        null,
                        `${gain < 0 ? "−" : "+"}${rough(Math.abs(gain))} ${context.unit}-hours a week`,
                    ),
                );
            }),
        ),
        rest > 0 &&
            h("p.quiet", null, `And ${count(rest, "more change")}, here or in other pools.`),
    ];
}

export function previewCard() {
    const own = draft;
    return (
        own &&
        card(
            "preview",
            "What would change",
            context.pools.length > 1 &&
                menu(
                    "Where the weights count",
                    own.pool,
                    [
                        ["", "In every pool"],
                        [context.pool, `Only in ${context.pool}`],
                    ],
                    startEditing,
                ),
            h(
                "div.effects",
                { "aria-live": "polite" },
                own.problem && h("p.problem", null, prose(own.problem)),
                own.preview
                    ? effects(own.preview)
                    : !own.problem &&
                          h(
                              "p.quiet",
                              null,
                              "Type a weight to see each share that it would move. Nothing changes until you apply it.",
                          ),
            ),
            h(
                "div.actions",
                null,
                h("button.button", { onclick: stopEditing }, "Discard"),
                h(
                    "button.button.solid",
                    { disabled: !own.preview || !own.current, onclick: () => apply(own) },
                    "Apply",
                ),
            ),
        )
    );
}
