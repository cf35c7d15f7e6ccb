// One modal dialog at a time, and a passing line that says how an action went.
import { h, redraw } from "./dom.js";
import { sentence } from "./format.js";
import { reload } from "./loader.js";
import { prose } from "./parts.js";

const TOAST_MS = 6000;

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {Child} body Its inputs are passed to `act`.
 * @property {string} [verb] On the button that agrees.
 * @property {string} [refusal] On the one that does not.
 * @property {(form: FormData) => Promise<string>} [act] Gives what to announce.
 */

/** @type {Question & {busy?: boolean, problem?: string} | null} */
let asked = null;
let toast = "",
    toastTimer = 0;

/** @param {string} text */
export function announce(text) {
    toast = text;
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => (toast = ""), TOAST_MS);
    redraw();
}

/** @param {Question} question */
export function ask(question) {
    asked = question;
    redraw();
}

/** @param {string} title @param {Child} body */
export const inform = (title, body) => ask({ title, body, refusal: "Close" });

// Closing it, and not just removing it, returns the focus to where it was.
function dismiss() {
    asked = null;
    document.querySelector("dialog")?.close();
    redraw();
}

addEventListener("hashchange", dismiss);

/** @param {SubmitEvent} event */
async function agree(event) {
    event.preventDefault();
    const question = asked;
    if (!question?.act) return;
    question.busy = true;
    redraw();
    try {
        announce(await question.act(new FormData(/** @type {HTMLFormElement} */ (event.target))));
        dismiss();
        reload();
    } catch (failure) {
        question.problem = sentence(/** @type {Error} */ (failure).message);
    }
    question.busy = false;
    redraw();
}

export function drawDialogs() {
    /** @param {HTMLDialogElement} dialog */
    const hook = dialog => asked && !dialog.open && dialog.showModal();
    return [
        asked &&
            h(
                "dialog",
                { "aria-labelledby": "question", hook, oncancel: dismiss },
                h(
                    "form",
                    { onsubmit: agree },
                    h("h2", { id: "question" }, asked.title),
                    asked.body,
                    asked.problem && h("p.problem", { role: "alert" }, prose(asked.problem)),
                    h(
                        "div.actions",
                        null,
                        h("button.button", { type: "button", onclick: dismiss }, asked.refusal),
                        asked.act &&
                            h("button.button.danger.solid", { disabled: asked.busy }, asked.verb),
                    ),
                ),
            ),
        h("div.toasts", { role: "status" }, toast && h("p.toast", null, toast)),
    ];
}
