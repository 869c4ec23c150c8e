// The view of one session, in a report and in the dashboard.

const MAX_GOAL_CHARS = 300;

/** @param {SessionPage[]} sessions */
const costLabel = (sessions) => (sessions.some((session) => session.cost_is_estimate) ? "Cost (estimated)" : "Cost");

/** @param {SessionPage} session */
function headline({ report, is_replay: isReplay, halted_at: haltedAt }) {
  if (isReplay || !report) return haltedAt === null ? "No halt" : `Would have halted at call ${haltedAt}`;
  const round = report.round ? `in round ${report.round}` : "before the first round";
  return { halted: `Halted ${round}`, passed: `Passed ${round}`, open: "Not halted" }[report.outcome];
}

/** @param {Usage} saved */
function savings({ tool_calls: calls, tokens, cost_usd: usd }) {
  const parts = [formatAmount(calls, "call"), tokens !== null && `${formatCompact(tokens)} tokens`, usd !== null && formatDollars(usd)];
  return `That would have saved ${parts.filter(Boolean).join(", ")}.`;
}

/** @param {SessionPage} session @param {string} title @param {string} tone @param {Children} controls */
function summaryCard({ report, unverified, after_halt: saved }, title, tone, controls) {
  const prompt = report?.outcome === "halted" && report.restart_prompt;
  const prompts = [report?.first_prompt, report?.goal].flatMap((text) => text ?? []);
  return h(
    "div",
    { class: `card verdict ${tone}` },
    h("h1", null, title),
    prompts.map((text, index) => h("p", { class: "faint" }, index ? "Latest prompt: " : "Goal: ", text.slice(0, MAX_GOAL_CHARS), text.length > MAX_GOAL_CHARS && "…")),
    report?.halt.map((finding) => h("p", null, findingText(finding))),
    unverified && h("p", null, "Not verified: ", formatMessage(unverified)),
    report?.verification_summary && h("p", null, formatMessage(report.verification_summary)),
    report?.last_error && h("p", null, "Last error: ", code(report.last_error)),
    report?.checkpoint && h("p", null, `To return to ${report.checkpoint.description}, run `, code(`fusebox undo --to ${report.checkpoint.id}`)),
    saved && h("p", { class: "faint" }, savings(saved)),
    controls,
    prompt &&
      h("div", { class: "restart" }, h("h2", null, "To restart from a clean context"), h(CopyButton, { text: prompt }), h("pre", { class: "output", tabIndex: 0 }, prompt)),
  );
}

/** @param {SessionReport} report */
function reportSections({ rounds, files_changed: files, tests_changed: tests }) {
  /** @type {Column<SessionReport["rounds"][0]>[]} */
  const roundColumns = [
    { title: "Round", show: ({ round }) => round },
    { title: "Check", show: ({ passed }) => (passed === null ? "not run" : h("span", { class: passed ? "good" : "bad" }, passed ? "passed" : "failed")) },
    { title: "Error", show: ({ error }) => error && code(error) },
    { title: "Files changed", isNumber: true, show: (round) => round.files.length },
    { title: "Spend so far", isNumber: true, show: (round) => formatDollars(round.cost_usd) },
  ];
  /** @type {Column<SessionReport["files_changed"][0]>[]} */
  const fileColumns = [
    { title: "File", show: ({ path }) => code(path) },
    { title: "Change", show: ({ path, kind }) => (tests.includes(path) ? h("span", { class: "bad" }, `test ${kind}`) : kind) },
    { title: "By", show: ({ author }) => author },
  ];
  return [
    rounds.length > 0 && section("Rounds", h(ShortList, { rows: rounds, keepsLast: true, show: (rows) => table(roundColumns, rows) })),
    files.length > 0 && section("Files changed", h(ShortList, { rows: files, show: (rows) => table(fileColumns, rows) })),
  ];
}

/** Shows a few rows until the reader asks for all. @template Row @param {{ rows: Row[], keepsLast?: boolean, show: (rows: any[]) => Children }} props */
function ShortList({ rows, keepsLast, show }) {
  const [isWhole, setWhole] = useState(false);
  const shown = isWhole ? rows : keepsLast ? rows.slice(-5) : rows.slice(0, 5);
  return h(Fragment, null, show(shown), rows.length > 5 && h("div", { class: "pager" }, button(isWhole ? "Show fewer" : `Show all ${formatCount(rows.length)}`, () => setWhole(!isWhole))));
}

/**
 * The dashboard passes its own title, controls and further sections.
 * @param {{ session: SessionPage, query: Place["query"], title?: string, tone?: string, controls?: Children, children?: Children }} props
 */
function SessionView({ session, query, title = headline(session), tone, controls, children }) {
  const { report, timeline: entries } = session;
  useTitle(title);
  const untouched = report?.tests_untouched ?? null;
  const findings = useMemo(() => entries.flatMap(allFindings).filter((finding) => finding.action !== "notice").length, [entries]);
  /** @param {number} call */
  const onPick = (call) => setQuery({ call: String(call), policy: "", action: "", search: "" });
  return h(
    Fragment,
    null,
    summaryCard(session, title, tone ?? (report?.halt.length ? "halt" : "success"), controls),
    tiles([
      ["Tool calls", formatCount(session.tool_calls)],
      ["Tokens", formatCompact(session.tokens || null)],
      [costLabel([session]), formatDollars(session.cost_usd)],
      ["Findings", formatCount(findings)],
      ...(untouched === null ? [] : [/** @type {[string, string]} */ (["Tests", untouched ? "untouched" : "changed"])]),
    ]),
    h(
      "div",
      { class: "charts" },
      session.cost_usd === null
        ? h(SessionChart, { title: "Tokens used", entries, field: "tokens", format: formatCompact, onPick })
        : h(SessionChart, { title: "Spend", entries, field: "usd", format: formatDollars, onPick }),
      h(SessionChart, { title: "Context, in tokens", entries, field: "context", format: formatCompact, onPick }),
    ),
    report && reportSections(report),
    children,
    h(Timeline, { entries, query }),
  );
}
