// Shows the steps of a session, with filters. Only the rows near the window are in the document.

const CHUNK_ROWS = 50;
const ESTIMATED_ROW_HEIGHT = 34;
/** A diff with more lines than this is folded. */
const SHORT_DIFF_LINES = 14;
const ACTIONS = ["steer", "ask", "deny", "halt", "notice"];

/** @type {WeakMap<TimelineEntry, string>} */
const searchTexts = new WeakMap();

/** @param {TimelineEntry} entry @returns {Finding[]} */
const allFindings = ({ findings = [], shadow = [], notices = [] }) => [
  ...findings,
  ...shadow.map((finding) => ({ ...finding, shadow: true })),
  ...notices.map((notice) => ({ ...notice, action: /** @type {const} */ ("notice") })),
];

/** Returns all the text of an entry, whether or not it is displayed. @param {TimelineEntry} entry */
function searchText(entry) {
  if (!searchTexts.has(entry)) {
    const findings = allFindings(entry).flatMap(({ policy, rule, message, remedy }) => [`${policy}/${rule}`, message, message.replaceAll("`", ""), remedy]);
    const diffs = (entry.diffs ?? []).flatMap(({ path, lines }) => [path, ...lines]);
    const parts = [entry.kind.replace("-", " "), entry.text, entry.full_text, entry.result, entry.output, ...diffs, ...findings];
    searchTexts.set(entry, parts.join("\n").toLowerCase());
  }
  return searchTexts.get(entry) ?? "";
}

/** @param {FileDiff} diff */
const fileDiff = ({ path, lines, omitted }) =>
  h("div", null, h("code", { class: "faint" }, path), diffLines(omitted ? [...lines, `… and ${formatAmount(omitted, "more line")}`] : lines));

/** @param {{ entry: TimelineEntry, search: string, isRevealed: boolean, unfolded: Set<string>, id: string }} props */
function TimelineRow({ entry, search, isRevealed, unfolded, id }) {
  const { full_text: fullText, output, diffs = [], result } = entry;
  const isDiffShort = diffs.flatMap((diff) => diff.lines).length <= SHORT_DIFF_LINES;
  const text = code(entry.text || (entry.spend ? `${formatCompact(entry.spend.tokens)} tokens so far` : ""));
  const folded = [fullText && h("pre", null, fullText), !isDiffShort && diffs.map(fileDiff), output && h("pre", { class: "output" }, output)];
  const [isOpen, setOpen] = useState(unfolded.has(id) || (search !== "" && !entry.text.toLowerCase().includes(search)));
  /** @param {Event} event */
  function onToggle({ currentTarget }) {
    const { open } = /** @type {HTMLDetailsElement} */ (currentTarget);
    unfolded[open ? "add" : "delete"](id);
    setOpen(open);
  }
  return h(
    "li",
    { class: `${entry.kind}${isRevealed ? " revealed" : ""}` },
    h("span", { class: "call", title: entry.time ? CLOCK.format(entry.time) : undefined }, entry.call),
    h("span", { class: "kind" }, entry.kind.replace("-", " ")),
    h(
      "div",
      { class: "step" },
      folded.some(Boolean) ? h("details", { open: isOpen, onToggle }, h("summary", null, text), isOpen && folded) : text,
      isDiffShort && diffs.map(fileDiff),
      allFindings(entry).map((finding) =>
        h("div", { class: "finding" }, actionBadge(finding), h("span", null, findingText(finding), h("span", { class: "remedy" }, finding.remedy))),
      ),
    ),
    h("span", { class: `result ${entry.failed ? "bad" : "faint"}` }, result),
  );
}

/** Takes the place of some rows until it comes near the window. @param {{ count: number, isPinned: boolean, rows: () => Children }} props */
function Chunk({ count, isPinned, rows }) {
  const list = useRef(/** @type {HTMLOListElement | null} */ (null));
  const [{ isNear, height }, setState] = useState({ isNear: false, height: 0 });
  useEffect(() => {
    const node = /** @type {HTMLOListElement} */ (list.current);
    /** @type {IntersectionObserverCallback} */
    const update = (changes) => setState({ isNear: changes.at(-1)?.isIntersecting ?? false, height: node.firstChild ? node.offsetHeight : 0 });
    const observer = new IntersectionObserver(update, { rootMargin: "1500px 0px" });
    observer.observe(node);
    return () => observer.disconnect();
  }, []);
  const isShown = isNear || isPinned;
  return h("ol", { ref: list, style: isShown ? {} : { height: `${height || count * ESTIMATED_ROW_HEIGHT}px` } }, isShown && rows());
}

/** @param {{ entries: TimelineEntry[], query: Place["query"] }} props */
function Timeline({ entries, query }) {
  const { policy = "", action = "", search: typed = "", call } = query;
  const [search, unfolded] = [typed.trim().toLowerCase(), useMemo(() => new Set(), [])];
  const policies = useMemo(() => [...new Set(entries.flatMap(allFindings).map((finding) => finding.policy))].sort(), [entries]);
  const matching = useMemo(() => {
    /** @param {Finding} finding */
    const isWanted = (finding) => ["", finding.policy].includes(policy) && ["", "any", finding.action].includes(action);
    /** @param {TimelineEntry} entry */
    const matches = (entry) => (!(policy || action) || allFindings(entry).some(isWanted)) && (!search || searchText(entry).includes(search));
    return [...entries.entries()].filter(([, entry]) => matches(entry));
  }, [entries, policy, action, search]);

  const revealed = call ? matching.findIndex(([, entry]) => entry.call === Number(call)) : -1;
  useEffect(() => document.querySelector(".revealed")?.scrollIntoView({ block: "center" }), [call]);
  /** @param {number} number */
  function chunk(number) {
    const [start, end] = [number * CHUNK_ROWS, (number + 1) * CHUNK_ROWS];
    const rows = () =>
      matching.slice(start, end).map(([index, entry], offset) => {
        const id = `${index} ${search}`;
        return h(TimelineRow, { key: id, id, entry, search, unfolded, isRevealed: start + offset === revealed });
      });
    const isPinned = number === 0 || end >= matching.length || (start <= revealed && revealed < end);
    return h(Chunk, { key: `${number} ${policy} ${action} ${search}`, count: Math.min(end, matching.length) - start, isPinned, rows });
  }

  /** @param {string} key @returns {(event: Event) => void} */
  const setFilter = (key) => (event) => setQuery({ [key]: /** @type {HTMLInputElement} */ (event.currentTarget).value, call: "" });
  /** @param {string} label @param {string} value @param {string[][]} options */
  const dropdown = (label, value, options) =>
    h("select", { "aria-label": label, value, onChange: setFilter(label.toLowerCase()) }, options.map(([option, text]) => h("option", { value: option }, text ?? option)));
  return section(
    "Timeline",
    h(
      "div",
      { class: "filters" },
      dropdown("Policy", policy, [["", "Every policy"], ...policies.map((name) => [name])]),
      dropdown("Action", action, [["", "All events"], ["any", "Any finding"], ...ACTIONS.map((name) => [name])]),
      h("input", { type: "search", placeholder: "Search", "aria-label": "Search", value: typed, onInput: setFilter("search") }),
      matching.length > CHUNK_ROWS && button("Go to the end", () => document.querySelector(".timeline ol:last-child li:last-child")?.scrollIntoView({ block: "center" })),
      h("output", null, `${formatCount(matching.length)} of ${formatAmount(entries.length, "event")}`),
    ),
    matching.length > 0 && h("div", { class: "card timeline" }, Array.from({ length: Math.ceil(matching.length / CHUNK_ROWS) }, (_, number) => chunk(number))),
  );
}
