// The types that the page's modules share.

declare const Chart: typeof import("chart.js").Chart;

interface Props {
    key?: string | number;
    /** Custom properties too. */
    style?: Record<string, string>;
    /** Called with the element after each drawing. An element with no children is then its own. */
    hook?: (element: any) => void;
    [attribute: string]: unknown;
}

interface Sketch {
    tag: string;
    props: Props;
    children: Child[];
}

type Child = Sketch | string | number | false | null | undefined | Child[];

/** What follows the "#" of the address. */
interface Route {
    section: string;
    item: string;
    params: Record<string, string | undefined>;
}

interface View<Data> {
    title(route: Route): string;
    load(route: Route): Promise<Data>;
    draw(data: Data, route: Route): Child;
    leave?(): void;
    /** How soon to read again, in milliseconds, if no event comes. */
    pace?(data: Data): number | undefined;
}
