// The page: one session, or an overview of many.

/** @type {Sheet[]} */
const SHEETS = JSON.parse(document.getElementById("data")?.textContent ?? "[]");

/** The sum of what is known. @param {(Spent | null)[]} all @param {keyof Spent} key */
function sum(all, key) {
  const known = all.flatMap((spent) => spent?.[key] ?? []);
  return known.length ? known.reduce((a, b) => a + b) : null;
}

/** @param {Sheet} sheet */
function verdictOf({ story, timeline: moments, after_halt: saved }) {
  const first = moments.find(halts);
  const reasons = story ? story.halt : (first?.findings ?? []).filter((finding) => finding.action === "halt");
  const round = story?.round ? `in round ${story.round}` : "before the first round";
  const titles = { halted: `Halted ${round}`, passed: `Passed ${round}`, open: "Not halted" };
  const title = story ? titles[story.outcome] : first ? `Would have halted at call ${first.call}` : "No halt";
  const savings = saved && [`${whole(saved.tool_calls)} calls`, `${compact(saved.tokens)} tokens`, dollars(saved.cost_usd)];
  return element(
    "div",
    `card verdict ${reasons.length ? "halt" : "fine"}`,
    element("h1", "", title),
    ...reasons.map((finding) => element("p", "", element("strong", "", `${finding.policy}/${finding.rule} `), ...prose(finding.message))),
    story?.last_error ? element("p", "", "Last error: ", code(story.last_error)) : null,
    story?.goal ? element("p", "faint", `Goal: ${story.goal.slice(0, 400)}`) : null,
    savings && element("p", "faint", `That would have saved ${savings.filter((text) => !text.startsWith("–")).join(", ")}.`),
  );
}

/** @param {Story} story */
function storyOf(story) {
  const rounds = story.rounds.map(({ round, files, passed, error, cost_usd: usd }) => [
    String(round),
    element("span", passed === null ? "faint" : passed ? "good" : "bad", passed === null ? "not run" : passed ? "passed" : "failed"),
    code(error ?? ""),
    String(files.length),
    dollars(usd),
  ]);
  const actions = story.last_actions.map(({ what, edit, outcome, exit_code: exit }) => [
    code(what),
    edit && element("div", "edit", element("del", "", code(edit.before)), element("ins", "", code(edit.after))),
    exit === null ? outcome : `exit ${exit}`,
  ]);
  const tests = new Set(story.tests_changed);
  const files = story.files_changed.map(({ path, kind, author }) => [code(path), tests.has(path) ? element("span", "bad", `test ${kind}`) : kind, author]);
  /** @param {string} title @param {string[]} headings @param {Content[][]} rows */
  const listing = (title, headings, rows) => (rows.length ? section(title, table(headings, rows)) : null);
  return [
    listing("Rounds", ["Round", "Check", "Error", "#Files changed", "#Spend so far"], rounds),
    listing("Last actions", ["Action", "Edit", "Result"], actions),
    listing("Files changed", ["File", "Change", "By"], files),
    story.restart_prompt === null
      ? null
      : element("details", "card", element("summary", "", "A prompt to restart from a clean context"), element("pre", "", story.restart_prompt)),
  ];
}

/** @param {Sheet} sheet */
function sessionView(sheet) {
  const { story, timeline: moments } = sheet;
  const { view, reveal } = timeline(moments);
  const untouched = story?.tests_untouched ?? null;
  const spend =
    sheet.cost_usd === null
      ? chart("Tokens used", moments, (moment) => moment.spend?.tokens, compact, reveal)
      : chart("Spend", moments, (moment) => moment.spend?.usd, dollars, reveal);
  return [
    element("header", "", SHEETS.length > 1 ? link("#", "← All sessions") : element("strong", "", "Fusebox"), `${sheet.agent} · ${sheet.name}`),
    verdictOf(sheet),
    tiles([
      ["Tool calls", whole(sheet.tool_calls)],
      ["Tokens", compact(sheet.tokens || null)],
      ["Cost", dollars(sheet.cost_usd)],
      ["Findings", whole(moments.flatMap(findingsOf).length)],
      ...(untouched === null ? [] : [/** @type {[string, string]} */ (["Tests", untouched ? "untouched" : "changed"])]),
    ]),
    element("div", "charts", spend, chart("Context, in tokens", moments, (moment) => moment.spend?.context, compact, reveal)),
    ...(story ? storyOf(story) : []),
    view,
  ];
}

/** What each rule did. A session's savings go to the rule that halted it first. */
function rulesTable() {
  /** @type {Map<string, { label: Content[], count: number, sheets: Set<Sheet>, saved: (Spent | null)[] }>} */
  const rules = new Map();
  for (const sheet of SHEETS) {
    const first = sheet.timeline.find(halts);
    for (const moment of sheet.timeline) {
      findingsOf(moment).forEach(({ policy, rule, action, isShadow }, rank) => {
        const key = `${policy}/${rule} ${action} ${isShadow}`;
        const entry = rules.get(key) ?? { label: [`${policy}/${rule}`, badge(action, isShadow)], count: 0, sheets: new Set(), saved: [] };
        rules.set(key, entry);
        entry.count += 1;
        entry.sheets.add(sheet);
        if (moment === first && rank === 0) entry.saved.push(sheet.after_halt);
      });
    }
  }
  const ranked = [...rules.values()].sort((a, b) => (sum(b.saved, "tool_calls") ?? -1) - (sum(a.saved, "tool_calls") ?? -1) || b.count - a.count);
  return table(
    ["Rule", "Action", "#Findings", "#Sessions", "#Calls saved", "#Tokens saved", "#Dollars saved"],
    ranked.map(({ label, count, sheets, saved }) => [
      ...label,
      whole(count),
      whole(sheets.size),
      compact(sum(saved, "tool_calls")),
      compact(sum(saved, "tokens")),
      dollars(sum(saved, "cost_usd")),
    ]),
  );
}

function overview() {
  const saved = SHEETS.flatMap((sheet) => sheet.after_halt ?? []);
  const ranked = [...SHEETS.entries()].sort(([, a], [, b]) => (b.after_halt?.tool_calls ?? -1) - (a.after_halt?.tool_calls ?? -1));
  const rows = ranked.map(([index, sheet]) => [
    link(`#${index + 1}`, sheet.name),
    String(sheet.timeline.find(halts)?.call ?? "–"),
    whole(sheet.tool_calls),
    whole(sheet.timeline.flatMap(findingsOf).length),
    dollars(sheet.cost_usd),
  ]);
  return [
    element("header", "", element("strong", "", "Fusebox"), "replay"),
    element("h1", "", `${whole(saved.length)} of ${whole(SHEETS.length)} sessions would have been halted`),
    tiles([
      ["Tool calls", compact(sum(SHEETS, "tool_calls"))],
      ["Cost", dollars(sum(SHEETS, "cost_usd"))],
      ["Calls saved", compact(sum(saved, "tool_calls"))],
      ["Tokens saved", compact(sum(saved, "tokens"))],
      ["Dollars saved", dollars(sum(saved, "cost_usd"))],
    ]),
    section("Rules that fire", rulesTable()),
    section("Sessions", table(["Session", "#Halted at call", "#Calls", "#Findings", "#Cost"], rows)),
  ];
}

function show() {
  const sheet = SHEETS[SHEETS.length === 1 ? 0 : Number(location.hash.slice(1)) - 1];
  document.querySelector("main")?.replaceChildren(...(sheet ? sessionView(sheet) : overview()).filter((part) => part !== null));
  scrollTo(0, 0);
}

addEventListener("hashchange", show);
show();
