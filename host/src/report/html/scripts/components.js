// The small parts that every view uses. A string always becomes a text node, never markup.

/** @param {string} text */
const code = (text) => h("code", null, text);

/** @param {string} title @param {Children[]} content */
const section = (title, ...content) => h("section", { "aria-label": title }, h("h2", null, title), ...content);

/** @param {string} tone @param {string} text */
const badge = (tone, text = tone) => h("span", { class: `badge ${tone}` }, text);

/** @param {Pick<Finding, "action" | "shadow">} finding */
const actionBadge = ({ action, shadow }) => (shadow ? badge(`${action} shadow`, `${action} (shadow)`) : badge(action));

/** @param {string} text @param {() => unknown} onClick */
const button = (text, onClick, tone = "") => h("button", { type: "button", class: tone, onClick }, text);

/** Splits a message into plain text and the code spans between its backticks. @param {string} text */
const formatMessage = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? code(part) : part));

/** @param {Finding} finding */
const findingText = ({ policy, rule, message, context }) => [
  h("strong", null, `${policy}/${rule} `),
  formatMessage(message),
  context && h("span", { class: "faint" }, ` (${context})`),
];

/** @param {[string, string][]} metrics */
const tiles = (metrics) =>
  h("dl", { class: "tiles" }, metrics.map(([name, value]) => h("div", { class: "card" }, h("dt", null, name), h("dd", null, value))));

/** @param {string} label @param {number} spent @param {number} limit */
const budgetMeter = (label, spent, limit) =>
  h(
    "label",
    { class: "budget" },
    h("span", null, label),
    h("span", { class: spent >= limit ? "bad" : "" }, `${formatDollars(spent)} of ${formatDollars(limit)}`),
    h("meter", { value: spent, max: limit, low: limit * 0.8, high: limit * 0.999, optimum: 0 }),
  );

/** @param {string[]} lines */
function diffLines(lines) {
  /** @param {string} line */
  const tag = (line) => (/^(\+\+\+|---) ("?[ab]\/|\/dev\/null)/.test(line) ? "span" : ({ "+": "ins", "-": "del" }[line[0] ?? ""] ?? "span"));
  return h("pre", { class: "diff" }, lines.map((line) => h(tag(line), null, line)));
}

/** @param {{ text: string }} props */
function CopyButton({ text }) {
  const [label, setLabel] = useState("Copy");
  const copy = async () => navigator.clipboard.writeText(text);
  return button(label, () => copy().then(() => setLabel("Copied"), () => setLabel("Select the text to copy it")));
}

/** A modal dialog. @param {{ title: string, onClose: () => void, children?: Children }} props */
function Dialog({ title, onClose, children }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => {
    const node = dialog.current;
    node?.showModal();
    // Closing returns the focus to the button that opened the dialog.
    return () => node?.close();
  }, []);
  return h("dialog", { ref: dialog, class: "card", "aria-label": title, onCancel: onClose }, h("h2", null, title), children);
}
