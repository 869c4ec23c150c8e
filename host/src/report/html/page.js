// Renders the page, which shows either one session or an overview of many.

/** @type {SessionPage[]} */
const SESSIONS = JSON.parse(document.getElementById("data")?.textContent ?? "[]");

/** Sums the known values, or returns null if there are none. @param {(Usage | null)[]} all @param {keyof Usage} key */
function sum(all, key) {
  const known = all.flatMap((usage) => usage?.[key] ?? []);
  return known.length ? known.reduce((a, b) => a + b) : null;
}

/** @param {SessionPage[]} sessions */
const costLabel = (sessions) => (sessions.some((session) => session.cost_is_estimate) ? "Cost (estimated)" : "Cost");

/** @param {SessionPage} session */
function summaryCard({ report, unverified, timeline: entries, after_halt: saved }) {
  const first = entries.find(isHalt);
  const reasons = report ? report.halt : (first?.findings ?? []).filter((finding) => finding.action === "halt");
  const round = report?.round ? `in round ${report.round}` : "before the first round";
  const titles = { halted: `Halted ${round}`, passed: `Passed ${round}`, open: "Not halted" };
  const title = report ? titles[report.outcome] : first ? `Would have halted at call ${first.call}` : "No halt";
  const savings = saved && [`${formatCount(saved.tool_calls)} calls`, `${formatCompact(saved.tokens)} tokens`, formatDollars(saved.cost_usd)];
  return element(
    "div",
    `card verdict ${reasons.length ? "halt" : "success"}`,
    element("h1", "", title),
    ...reasons.map((finding) => element("p", "", element("strong", "", `${finding.policy}/${finding.rule} `), ...formatMessage(finding.message))),
    unverified ? element("p", "", "Not verified: ", ...formatMessage(unverified)) : null,
    report?.verification_summary ? element("p", "", ...formatMessage(report.verification_summary)) : null,
    report?.last_error ? element("p", "", "Last error: ", code(report.last_error)) : null,
    report?.checkpoint ? element("p", "", `To return to ${report.checkpoint.description}, run `, code(`fusebox undo --to ${report.checkpoint.id}`)) : null,
    report?.goal ? element("p", "faint", `Goal: ${report.goal.slice(0, 400)}`) : null,
    savings && element("p", "faint", `That would have saved ${savings.filter((text) => !text.startsWith("–")).join(", ")}.`),
  );
}

/** @param {SessionReport} report */
function reportSections(report) {
  const rounds = report.rounds.map(({ round, files, passed, error, cost_usd: usd }) => [
    String(round),
    element("span", passed === null ? "faint" : passed ? "good" : "bad", passed === null ? "not run" : passed ? "passed" : "failed"),
    code(error ?? ""),
    String(files.length),
    formatDollars(usd),
  ]);
  const actions = report.last_actions.map(({ what, edit, outcome, exit_code: exit }) => [
    code(what),
    edit && element("div", "edit", element("del", "", code(edit.before)), element("ins", "", code(edit.after))),
    exit === null ? outcome : `exit ${exit}`,
  ]);
  const tests = new Set(report.tests_changed);
  const files = report.files_changed.map(({ path, kind, author }) => [code(path), tests.has(path) ? element("span", "bad", `test ${kind}`) : kind, author]);
  /** @param {string} title @param {string[]} headings @param {Content[][]} rows */
  const tableSection = (title, headings, rows) => (rows.length ? section(title, table(headings, rows)) : null);
  return [
    tableSection("Rounds", ["Round", "Check", "Error", "#Files changed", "#Spend so far"], rounds),
    tableSection("Last actions", ["Action", "Edit", "Result"], actions),
    tableSection("Files changed", ["File", "Change", "By"], files),
    report.restart_prompt === null
      ? null
      : element("details", "card", element("summary", "", "A prompt to restart from a clean context"), element("pre", "", report.restart_prompt)),
  ];
}

/** @param {SessionPage} session */
function sessionView(session) {
  const { report, timeline: entries } = session;
  const { view, reveal } = timeline(entries);
  const untouched = report?.tests_untouched ?? null;
  const spend =
    session.cost_usd === null
      ? chart("Tokens used", entries, (entry) => entry.spend?.tokens, formatCompact, reveal)
      : chart("Spend", entries, (entry) => entry.spend?.usd, formatDollars, reveal);
  return [
    element("header", "", SESSIONS.length > 1 ? link("#", "← All sessions") : element("strong", "", "Fusebox"), `${session.agent} · ${session.name}`),
    summaryCard(session),
    tiles([
      ["Tool calls", formatCount(session.tool_calls)],
      ["Tokens", formatCompact(session.tokens || null)],
      [costLabel([session]), formatDollars(session.cost_usd)],
      ["Findings", formatCount(entries.flatMap(allFindings).length)],
      ...(untouched === null ? [] : [/** @type {[string, string]} */ (["Tests", untouched ? "untouched" : "changed"])]),
    ]),
    element("div", "charts", spend, chart("Context, in tokens", entries, (entry) => entry.spend?.context, formatCompact, reveal)),
    ...(report ? reportSections(report) : []),
    view,
  ];
}

/** Summarizes the findings of each rule. A session's savings are credited to the rule that halted it first. */
function rulesTable() {
  /** @type {Map<string, { label: Content[], count: number, sessions: Set<SessionPage>, saved: (Usage | null)[] }>} */
  const rules = new Map();
  for (const session of SESSIONS) {
    const first = session.timeline.find(isHalt);
    for (const entry of session.timeline) {
      allFindings(entry).forEach(({ policy, rule, action, isShadow }, rank) => {
        const key = `${policy}/${rule} ${action} ${isShadow}`;
        const totals = rules.get(key) ?? { label: [`${policy}/${rule}`, badge(action, isShadow)], count: 0, sessions: new Set(), saved: [] };
        rules.set(key, totals);
        totals.count += 1;
        totals.sessions.add(session);
        if (entry === first && rank === 0) totals.saved.push(session.after_halt);
      });
    }
  }
  const ranked = [...rules.values()].sort((a, b) => (sum(b.saved, "tool_calls") ?? -1) - (sum(a.saved, "tool_calls") ?? -1) || b.count - a.count);
  return table(
    ["Rule", "Action", "#Findings", "#Sessions", "#Calls saved", "#Tokens saved", "#Dollars saved"],
    ranked.map(({ label, count, sessions, saved }) => [
      ...label,
      formatCount(count),
      formatCount(sessions.size),
      formatCompact(sum(saved, "tool_calls")),
      formatCompact(sum(saved, "tokens")),
      formatDollars(sum(saved, "cost_usd")),
    ]),
  );
}

function overview() {
  const saved = SESSIONS.flatMap((session) => session.after_halt ?? []);
  const ranked = [...SESSIONS.entries()].sort(([, a], [, b]) => (b.after_halt?.tool_calls ?? -1) - (a.after_halt?.tool_calls ?? -1));
  const rows = ranked.map(([index, session]) => [
    link(`#${index + 1}`, session.name),
    String(session.timeline.find(isHalt)?.call ?? "–"),
    formatCount(session.tool_calls),
    formatCount(session.timeline.flatMap(allFindings).length),
    formatDollars(session.cost_usd) + (session.cost_is_estimate ? " (estimated)" : ""),
  ]);
  return [
    element("header", "", element("strong", "", "Fusebox"), "replay"),
    element("h1", "", `${formatCount(saved.length)} of ${formatCount(SESSIONS.length)} sessions would have been halted`),
    tiles([
      ["Tool calls", formatCompact(sum(SESSIONS, "tool_calls"))],
      [costLabel(SESSIONS), formatDollars(sum(SESSIONS, "cost_usd"))],
      ["Calls saved", formatCompact(sum(saved, "tool_calls"))],
      ["Tokens saved", formatCompact(sum(saved, "tokens"))],
      ["Dollars saved", formatDollars(sum(saved, "cost_usd"))],
    ]),
    section("Findings by rule", rulesTable()),
    section("Sessions", table(["Session", "#Halted at call", "#Calls", "#Findings", "#Cost"], rows)),
  ];
}

function show() {
  const session = SESSIONS[SESSIONS.length === 1 ? 0 : Number(location.hash.slice(1)) - 1];
  document.querySelector("main")?.replaceChildren(...(session ? sessionView(session) : overview()).filter((part) => part !== null));
  scrollTo(0, 0);
}

addEventListener("hashchange", show);
show();
