// The report, which shows either one session or an overview of many replayed ones.

/** @typedef {{ number: number, session: SessionPage, findings: Finding[] }} ReplayRow */

/** @type {(Column<ReplayRow> & { value: (row: ReplayRow) => number | string | null })[]} */
const REPLAY_COLUMNS = [
  { title: "Session", sort: "name", value: (row) => row.session.name, show: (row) => h("a", { href: linkTo([String(row.number)]) }, row.session.name) },
  numberColumn("Halted at call", "halt", (row) => row.session.halted_at),
  numberColumn("Calls saved", "saved", (row) => row.session.after_halt?.tool_calls ?? null),
  numberColumn("Calls", "calls", (row) => row.session.tool_calls),
  numberColumn("Findings", "findings", (row) => row.findings.length),
  {
    ...numberColumn("Cost", "cost", (row) => row.session.cost_usd),
    show: ({ session }) => formatDollars(session.cost_usd) + (session.cost_is_estimate ? " (estimated)" : ""),
  },
];

/** @param {string} title @param {string} sort @param {(row: ReplayRow) => number | null} value */
function numberColumn(title, sort, value) {
  return { title, sort, value, isNumber: true, show: (/** @type {ReplayRow} */ row) => value(row)?.toLocaleString("en") ?? "–" };
}

/** Rows without a value come last in either order. @param {ReplayRow[]} rows @param {Place["query"]} order */
function sortRows(rows, { sort, ascending }) {
  const value = REPLAY_COLUMNS.find((column) => column.sort === sort)?.value ?? (() => null);
  return rows.toSorted((one, other) => {
    const [a, b] = [value(one), value(other)];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return (ascending ? 1 : -1) * (typeof a === "string" ? a.localeCompare(String(b), "en", { numeric: true }) : a - Number(b));
  });
}

/** A session's savings are credited to the rule that halted it first. @param {ReplayRow[]} rows */
function rulesTable(rows) {
  /** @type {Map<string, { finding: Finding, count: number, sessions: Set<SessionPage>, saved: (Usage | null)[] }>} */
  const rules = new Map();
  for (const { session, findings } of rows) {
    const firstHalt = findings.find((finding) => finding.action === "halt" && !finding.shadow);
    for (const finding of findings) {
      const key = `${finding.policy}/${finding.rule} ${finding.action} ${finding.shadow}`;
      const totals = rules.get(key) ?? { finding, count: 0, sessions: new Set(), saved: [] };
      rules.set(key, totals);
      totals.count += 1;
      totals.sessions.add(session);
      if (finding === firstHalt) totals.saved.push(session.after_halt);
    }
  }
  return table(
    [
      { title: "Rule", show: ({ finding }) => `${finding.policy}/${finding.rule}` },
      { title: "Action", show: ({ finding }) => actionBadge(finding) },
      { title: "Findings", isNumber: true, show: ({ count }) => formatCount(count) },
      { title: "Sessions", isNumber: true, show: ({ sessions }) => formatCount(sessions.size) },
      { title: "Calls saved", isNumber: true, show: ({ saved }) => formatCompact(sum(saved, "tool_calls")) },
      { title: "Tokens saved", isNumber: true, show: ({ saved }) => formatCompact(sum(saved, "tokens")) },
      { title: "Dollars saved", isNumber: true, show: ({ saved }) => formatDollars(sum(saved, "cost_usd")) },
    ],
    [...rules.values()].sort((a, b) => (sum(b.saved, "tool_calls") ?? -1) - (sum(a.saved, "tool_calls") ?? -1) || b.count - a.count),
  );
}

/** @param {{ sessions: SessionPage[], place: Place }} props */
function ReplayOverview({ sessions, place }) {
  useTitle("Replay");
  const rows = useMemo(() => {
    /** @param {SessionPage} session */
    const findings = (session) => session.timeline.flatMap(allFindings).filter((finding) => finding.action !== "notice");
    return sessions.map((session, index) => ({ number: index + 1, session, findings: findings(session) }));
  }, [sessions]);
  const saved = sessions.flatMap((session) => session.after_halt ?? []);
  const [order, page] = [{ sort: "saved", ...place.query }, pageNumber(place)];
  return h(
    Fragment,
    null,
    h("h1", null, `${formatCount(saved.length)} of ${formatAmount(sessions.length, "session")} would have been halted`),
    tiles([
      ["Tool calls", formatCompact(sum(sessions, "tool_calls"))],
      [costLabel(sessions), formatDollars(sum(sessions, "cost_usd"))],
      ["Calls saved", formatCompact(sum(saved, "tool_calls"))],
      ["Tokens saved", formatCompact(sum(saved, "tokens"))],
      ["Dollars saved", formatDollars(sum(saved, "cost_usd"))],
    ]),
    rows.some((row) => row.findings.length) && section("Findings by rule", rulesTable(rows)),
    section(
      "Sessions",
      table(REPLAY_COLUMNS, sortRows(rows, order).slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS), order),
      pager(page, rows.length > (page + 1) * PAGE_ROWS),
    ),
  );
}

/** @param {{ sessions: SessionPage[] }} props */
function Report({ sessions }) {
  const place = usePlace();
  const session = sessions[sessions.length === 1 ? 0 : Number(place.path[0]) - 1];
  return h(
    Fragment,
    null,
    h("header", null, session && sessions.length > 1 ? h(BackLink, null) : h("strong", null, "Fusebox"), h("span", null, session ? `${session.agent} · ${session.name}` : "replay")),
    session ? h(SessionView, { key: place.path[0], session, query: place.query }) : h(ReplayOverview, { sessions, place }),
  );
}
