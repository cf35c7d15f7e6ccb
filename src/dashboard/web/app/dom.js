// Views describe the page, and this brings the document into line. Elements that stay are kept, and
// with them focus, scrolling and what has been typed. Text only ever becomes a text node.

/** @typedef {{node: ChildNode, props: Props, children: Map<string, Drawn>}} Drawn */

const SVG_TAGS = new Set(["svg", "path"]);

/**
 * @param {string} selector A tag and its classes, as "a.button.small".
 * @param {Props | null} [props]
 * @param {...Child} children
 * @returns {Sketch}
 */
export function h(selector, props, ...children) {
    const [tag, ...classes] = selector.split(".");
    const names = [...classes, props?.class].filter(Boolean).join(" ");
    return { tag, props: { ...props, class: names || null }, children };
}

/**
 * Names each child by its key, or else by its place, counting the places that are empty.
 * @param {Child[]} children
 * @param {string} prefix
 * @param {Map<string, Sketch | string>} named
 */
function nameChildren(children, prefix = "", named = new Map()) {
    children.forEach((child, place) => {
        if (Array.isArray(child)) nameChildren(child, `${prefix}${place}/`, named);
        else if (typeof child === "string" || typeof child === "number")
            named.set(prefix + place, String(child));
        else if (child) named.set(`${prefix}${child.tag} ${child.props.key ?? `@${place}`}`, child);
    });
    return named;
}

/** @param {any} element @param {Props} before @param {Props} after */
function setProps(element, before, after) {
    for (const name of Object.keys({ ...before, ...after })) {
        const value = after[name];
        if (name === "key" || name === "hook" || name === "value" || value === before[name])
            continue;
        if (name === "style") {
            for (const property of Object.keys({ ...before.style, ...after.style }))
                element.style.setProperty(property, after.style?.[property] ?? "");
        } else if (name.startsWith("on")) {
            element[name] = value ?? null;
        } else if (value === false || value === null || value === undefined) {
            element.removeAttribute(name);
        } else {
            element.setAttribute(name, value === true ? "" : value);
        }
    }
}

/** @param {Sketch | string} child @returns {Drawn} */
function create(child) {
    const node =
        typeof child === "string"
            ? document.createTextNode(child)
            : SVG_TAGS.has(child.tag)
              ? document.createElementNS("http://www.w3.org/2000/svg", child.tag)
              : document.createElement(child.tag);
    return { node, props: {}, children: new Map() };
}

/** @param {Drawn} drawn @param {Sketch | string} child @param {(() => void)[]} hooks */
function update(drawn, child, hooks) {
    const node = /** @type {any} */ (drawn.node);
    if (typeof child === "string") {
        if (node.data !== child) node.data = child;
        return;
    }
    const { value, hook } = child.props;
    setProps(node, drawn.props, child.props);
    drawn.props = child.props;
    updateChildren(drawn, child.children, hooks);
    if (value !== undefined && node.value !== value && node !== document.activeElement)
        node.value = value;
    if (hook) hooks.push(() => hook(node));
}

/** @param {Drawn} parent @param {Child[]} children @param {(() => void)[]} hooks */
function updateChildren(parent, children, hooks) {
    const wanted = nameChildren(children);
    for (const [name, drawn] of parent.children)
        if (!wanted.has(name)) {
            parent.children.delete(name);
            drawn.node.remove();
        }
    let next = parent.node.firstChild;
    for (const [name, child] of wanted) {
        const drawn = parent.children.get(name) ?? create(child);
        parent.children.set(name, drawn);
        if (drawn.node === next) next = next.nextSibling;
        else parent.node.insertBefore(drawn.node, next);
        update(drawn, child, hooks);
    }
}

/** @type {() => void} */
let paint = () => {};
let due = false;

/** @param {Element} node @param {() => Child} sketch */
export function mount(node, sketch) {
    const root = { node, props: {}, children: new Map() };
    paint = () => {
        /** @type {(() => void)[]} */
        const hooks = [];
        updateChildren(root, [sketch()], hooks);
        hooks.forEach(hook => hook());
    };
}

/** Draws the page again, once, when the present task is done. */
export function redraw() {
    if (due) return;
    due = true;
    queueMicrotask(() => {
        due = false;
        paint();
    });
}
