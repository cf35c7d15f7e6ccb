// What surrounds every view: the navigation, the notices, the theme and the keyboard's shortcuts.
import { signOut } from "./api.js";
import { context } from "./context.js";
import { announce, drawDialogs, inform } from "./dialogs.js";
import { h, redraw } from "./dom.js";
import { moment, sentence } from "./format.js";
import { icon } from "./icons.js";
import { condition, isStale, now } from "./live.js";
import { shown } from "./loader.js";
import { empty, prose } from "./parts.js";
import { currentRoute, link } from "./router.js";

const SECTIONS = ["Overview", "Timeline", "Jobs", "Budgets", "Nodes", "Ledger"];

function switchTheme() {
    const { dataset } = document.documentElement;
    dataset.theme = dataset.theme === "dark" ? "light" : "dark";
    redraw();
    localStorage.setItem("theme", dataset.theme);
}

function showShortcuts() {
    const rows = [
        [`1 – ${SECTIONS.length}`, SECTIONS.join(", ")],
        ["/", "Search this view"],
        ["← ↑ → ↓", "Move among the timeline's jobs"],
        ["t", "Light or dark"],
        ["?", "This list"],
    ];
    inform(
        "Keyboard",
        h(
            "dl.facts",
            null,
            rows.map(([keys, action]) => [
                h("dt", null, h("kbd", null, keys)),
                h("dd", null, action),
            ]),
        ),
    );
}

/** @param {KeyboardEvent} event */
export function onShortcut(event) {
    const target = /** @type {Element} */ (event.target);
    if (event.ctrlKey || event.metaKey || event.altKey || target.closest("input, select, dialog"))
        return;
    const section = SECTIONS[Number(event.key) - 1];
    /** @type {HTMLElement | null} */
    const search = document.querySelector("input[type=search]");
    if (section) location.hash = link(section.toLowerCase());
    else if (event.key === "/" && search) search.focus();
    else if (event.key === "t") switchTheme();
    else if (event.key === "?") showShortcuts();
    else return;
    event.preventDefault();
}

/** @param {string} name @param {string} label @param {() => unknown} onclick */
const tool = (name, label, onclick) =>
    h("button.tool", { class: name, title: label, "aria-label": label, onclick }, icon(name));

function masthead() {
    const { session } = context,
        present = currentRoute().section;
    const stale = isStale() || shown.failure?.passing;
    return h(
        "header.masthead",
        null,
        h(
            "a.brand",
            { href: link("overview") },
            h("img", { src: "/public/icon.svg", alt: "", width: 26, height: 26 }),
            "Allot",
            h("span.quiet", null, session?.cluster),
        ),
        h(
            "nav",
            { "aria-label": "Views" },
            SECTIONS.map(title => {
                const section = title.toLowerCase();
                return h(
                    "a",
                    { href: link(section), "aria-current": section === present && "page" },
                    icon(section),
                    title,
                );
            }),
        ),
        h(
            "span.pulse",
            { class: stale ? "stale" : condition(), title: session && `From ${session.replica}` },
            stale ? "Stale" : condition() === "live" ? "Live" : "Connecting",
        ),
        h("span.who", null, session?.user.name),
        tool("keyboard", "Keyboard shortcuts", showShortcuts),
        tool("theme", "Switch between light and dark", switchTheme),
        tool("leave", "Sign out", () =>
            signOut().catch(failure => announce(sentence(failure.message))),
        ),
    );
}

function staleNotice() {
    const replica = context.session?.replica ?? "The replica";
    const cause =
        condition() === "no-quorum"
            ? `${replica} has no leader, so nothing can change.`
            : condition() === "cut-off"
              ? `${replica} is not answering.`
              : shown.failure?.passing && sentence(shown.failure.message);
    return (
        cause &&
        h(
            "p.notice",
            null,
            h(
                "strong",
                null,
                isStale() ? `Stale since ${moment(now(), Date.now(), true)}.` : "Not up to date.",
            ),
            ` ${cause} This page will carry on by itself.`,
        )
    );
}

function content() {
    const { view, route, data, failure } = shown;
    if (view && route && data)
        return h("div.view", { key: `${route.section}/${route.item}` }, view.draw(data, route));
    if (!route || !failure || failure.passing) return h("p.loading", null, "Loading…");
    const title = { 403: "You may not see this", 404: "Not found" }[failure.status];
    return empty(
        title ?? "That did not work",
        prose(sentence(failure.message)),
        h("br"),
        h("a", { href: `#/${route.section}` }, `Back to the ${route.section}`),
    );
}

export function frame() {
    return [
        h(
            "button.skip",
            { onclick: () => document.querySelector("main")?.focus() },
            "Skip to the content",
        ),
        masthead(),
        h("div.notices", { role: "alert" }, staleNotice()),
        h("main", { tabindex: -1, class: isStale() && "faded" }, content()),
        drawDialogs(),
    ];
}
