// Not a module, so that it runs before the first paint. The address's `theme` wins over the last
// choice, which wins over the system's.
{
    const dark = matchMedia("(prefers-color-scheme: dark)");
    const chosen = () => {
        try {
            return localStorage.getItem("theme");
        } catch {
            return null;
        }
    };
    const apply = () => {
        const theme = /[?&]theme=(light|dark)/.exec(location.hash)?.[1] ?? chosen();
        document.documentElement.dataset.theme = theme ?? (dark.matches ? "dark" : "light");
    };
    dark.addEventListener("change", apply);
    apply();
}
