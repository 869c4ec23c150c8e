// Keeps the current view in the URL, and returns to the reader's place after Back.

/** @type {Map<number, { top: number, link: string | null }>} Where the reader left each entry of the history. */
const leftAt = new Map();
/** @type {Set<number>} The entries of the history that directly follow an overview. */
const enteredFromOverview = new Set();

/** @returns {Place} */
function readPlace() {
  const [path = "", query] = location.hash.slice(1).split("?");
  /** @param {string} part */
  const decode = (part) => new URLSearchParams(`_=${part}`).get("_") ?? "";
  return { path: path.split("/").filter(Boolean).map(decode), query: Object.fromEntries(new URLSearchParams(query)) };
}

/** @param {string[]} path @param {Place["query"]} query */
function linkTo(path, query = {}) {
  const text = new URLSearchParams(Object.entries(query).flatMap(([key, value]) => (value ? [[key, value]] : []))).toString();
  return `#${path.map(encodeURIComponent).join("/")}${text && "?"}${text}`;
}

/** Changes the sort order or the filters of this view, without a new entry in the history. @param {Place["query"]} changes */
function setQuery(changes) {
  const { path, query } = readPlace();
  history.replaceState(history.state, "", linkTo(path, { ...query, ...changes }));
  dispatchEvent(new Event("querychange"));
}

function historyEntry() {
  if (typeof history.state !== "number") history.replaceState(Math.random(), "");
  return /** @type {number} */ (history.state);
}

function usePlace() {
  const read = () => ({ place: readPlace(), entry: historyEntry() });
  const [{ place, entry }, setState] = useState(read);
  useLayoutEffect(() => {
    history.scrollRestoration = "manual";
    const { top = 0, link = null } = leftAt.get(entry) ?? {};
    [...document.links].find((candidate) => candidate.getAttribute("href") === link)?.focus({ preventScroll: true });
    scrollTo(0, top);

    // The browser can scroll before it reports a change of the URL.
    const remember = () => {
      if (history.state === entry) leftAt.set(entry, { top: scrollY, link: document.activeElement?.getAttribute("href") ?? null });
    };
    const follow = () => {
      const isNew = typeof history.state !== "number";
      if (isNew && place.path.length === 0) enteredFromOverview.add(historyEntry());
      setState(read());
    };
    const listeners = new AbortController();
    for (const name of ["scroll", "click"]) addEventListener(name, remember, { signal: listeners.signal });
    for (const name of ["hashchange", "querychange"]) addEventListener(name, follow, { signal: listeners.signal });
    return () => listeners.abort();
  }, [entry]);
  return place;
}

/** @param {string} title */
function useTitle(title) {
  useEffect(() => void (document.title = `${title} · Fusebox`), [title]);
}

/** Leads to the overview. If the reader came from there, it returns to their order and place. */
function BackLink() {
  /** @param {Event} event */
  function onClick(event) {
    if (!enteredFromOverview.has(history.state)) return;
    event.preventDefault();
    history.back();
  }
  return h("a", { href: "#", onClick }, "← All sessions");
}
