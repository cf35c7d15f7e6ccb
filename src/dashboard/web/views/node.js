import { change, get } from "../app/api.js";
import { context, hasRole, mayChange } from "../app/context.js";
import { ask } from "../app/dialogs.js";
import { h } from "../app/dom.js";
import { memory, number, percent } from "../app/format.js";
import { badge, card, facts, heading, jobLink, prose, table, time } from "../app/parts.js";
import { link } from "../app/router.js";
import { trouble } from "./nodes.js";

/** @param {string} name */
const pathOf = name => `/v1/nodes/${encodeURIComponent(name)}`;

/** @param {Machine} node */
const drain = ({ name }) =>
    ask({
        title: `Drain ${name}?`,
        body: [
            h(
                "p",
                null,
                "It takes no new work, and each of its jobs is requeued when its protection ends.",
            ),
            h(
                "label.field",
                null,
                "Reason",
                h("input", { name: "reason", required: true, maxlength: 200 }),
            ),
        ],
        verb: "Drain it",
        refusal: "Leave it",
        act: form =>
            change(`${pathOf(name)}/drain`, { reason: form.get("reason") }).then(
                () => `${name} is draining.`,
            ),
    });

/** @param {Machine} node */
const resume = ({ name, reason }) =>
    ask({
        title: `Return ${name} to service?`,
        body: h("p", null, `It was drained with the reason: ${reason}`),
        verb: "Resume it",
        refusal: "Leave it",
        act: () => change(`${pathOf(name)}/resume`).then(() => `${name} is back in service.`),
    });

/** @param {Device[]} devices */
function gpus(devices) {
    const real = devices.some(({ model }) => model);
    return card(
        "flush",
        "GPUs",
        null,
        table("GPUs", devices, gpu => gpu.number, [
            ["#", "number quiet", gpu => gpu.number],
            [
                "State",
                "",
                gpu =>
                    gpu.broken
                        ? badge("faulty")
                        : gpu.jobs.length
                          ? badge("running", gpu.held < 1 ? `${percent(gpu.held)} held` : "in use")
                          : badge("new", "free"),
            ],
            ["Jobs", "wrap", gpu => gpu.jobs.map(id => [jobLink(id), " "])],
            real && ["Model", "wide", gpu => gpu.model],
            real && ["Busy", "number", gpu => gpu.utilisation !== null && `${gpu.utilisation}%`],
            real && [
                "Memory",
                "number wide",
                gpu => `${memory(gpu.memory_mib_used ?? 0)} of ${memory(gpu.memory_mib ?? 0)}`,
            ],
        ]),
    );
}

/** @type {View<Machine>} */
export const node = {
    title: ({ item }) => `Node ${item}`,
    load: ({ item }) => get(pathOf(item)),

    draw: node => [
        heading(
            [h("span", null, node.name), badge(node.state)],
            [h("a", { href: link("nodes") }, "Nodes"), ` / ${node.name}`],
            h(
                "a.button",
                {
                    href: link("timeline", "", {
                        q: node.name,
                        pool: context.pools.length > 1 && node.pool,
                    }),
                },
                "See on the timeline",
            ),
            hasRole("administrator") &&
                mayChange() &&
                (node.reason
                    ? h("button.button", { onclick: () => resume(node) }, "Resume")
                    : h("button.button.danger", { onclick: () => drain(node) }, "Drain")),
        ),
        h(
            "div.columns",
            null,
            h(
                "div.stack",
                null,
                card(
                    "",
                    "Health",
                    null,
                    h(
                        "p.answer",
                        null,
                        prose(
                            trouble(node) ||
                                (node.state === "up"
                                    ? "It is healthy, and takes work."
                                    : `It is ${node.state}.`),
                        ),
                    ),
                ),
                !!node.devices?.length && gpus(node.devices),
            ),
            card(
                "",
                "Machine",
                null,
                facts([
                    ["Pool", node.pool],
                    ["Host", node.host],
                    ["GPUs", node.gpus && `${number(node.gpus_used)} of ${number(node.gpus)} held`],
                    ["Cores", `${number(node.cpus_used)} of ${number(node.cpus)} held`],
                    [
                        "Memory",
                        `${memory(node.memory_mib_used)} of ${memory(node.memory_mib)} held`,
                    ],
                    ["Promised to", node.promised_to && jobLink(node.promised_to)],
                    [
                        "Booked",
                        node.booking && [
                            time(node.booked_from_ms),
                            " to ",
                            time(node.booked_until_ms),
                        ],
                    ],
                    ["Spot", node.interruptible && "it takes only unallocated work"],
                    [
                        "Labels",
                        !!node.labels.length &&
                            node.labels.map(label => [h("code", null, label), " "]),
                    ],
                    ["Not enforced", node.unenforced],
                ]),
            ),
        ),
    ],
};
