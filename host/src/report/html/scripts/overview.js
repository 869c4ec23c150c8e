// The dashboard's first page: what needs a person, what is running, and what it all costs.

/** The host sends one more session than this if there are more. */
const MAX_CARDS = 20;
const SORT_KEYS = ["updated", "project", "calls", "cost", "interruptions"];
/** @type {Record<string, string>} */
const PERIOD_NAMES = { day: "Today", week: "This week", month: "This month" };
/** @type {Record<string, string>} */
const STATE_TONES = { halted: "halt", waiting: "ask", running: "steer", passed: "success", idle: "notice" };

/** @param {ListedSession} session */
function stateOf({ halted, outcome, activity }) {
  if (halted) return "halted";
  if (outcome === "passed") return "passed";
  return activity === "waiting" || activity === "running" ? activity : "idle";
}

/** @param {ListedSession} session */
const sessionLink = ({ agent, session, title }) => h("a", { href: linkTo(["session", agent, session]) }, title || session);

/** @param {ListedSession} session */
const sessionBudget = ({ budget }) => budget && budget.spent_usd !== null && budgetMeter(`This ${budget.per}`, budget.spent_usd, budget.max_usd);

/** @param {string} title @param {ListedSession[]} sessions @param {(session: ListedSession) => Children} details */
function cards(title, sessions, details) {
  /** @param {ListedSession} session */
  function card(session) {
    const facts = [session.machine ?? session.agent, lastSegment(session.workspace), formatAmount(session.tool_calls, "call"), session.cost_usd !== null && formatDollars(session.cost_usd), formatAge(session.updated)];
    return h(
      "article",
      { key: `${session.agent} ${session.session}`, class: `card verdict ${STATE_TONES[stateOf(session)]}` },
      h("h3", null, sessionLink(session)),
      h("p", { class: "faint" }, facts.filter(Boolean).join(" · ")),
      details(session),
    );
  }
  const more = sessions.length > MAX_CARDS && h("p", { class: "faint" }, `These are the latest ${MAX_CARDS}. The others are in the list of sessions.`);
  return sessions.length > 0 && section(title, h("div", { class: "cards" }, sessions.slice(0, MAX_CARDS).map(card)), more);
}

/** @param {Overview} overview */
function spendSection({ stats, budgets }) {
  const isPersonal = budgets.every(({ group }) => group.startsWith("user=") && group === budgets[0]?.group);
  const meters = budgets.map(({ period, group, spent_usd: spent, max_usd: limit }) =>
    budgetMeter(`${PERIOD_NAMES[period]}${isPersonal ? "" : `, ${group.replace("=", " ")}`}`, spent, limit),
  );
  return section(
    "Spend",
    h(
      "div",
      { class: "charts" },
      // A limit for one project or team says nothing about the total of all.
      h(DailyChart, { days: stats.by_day, limit: isPersonal ? budgets.find(({ period }) => period === "day")?.max_usd : undefined }),
      h(
        "div",
        { class: "card" },
        h("p", { class: "caption" }, "Budgets"),
        meters.length ? meters : h("p", null, "No budget spans sessions. To set one, put ", code("max_usd_per_day"), " under ", code("[policy.budget]"), "."),
        h("p", { class: "caption" }, "All time"),
        h("p", null, `${formatDollars(stats.cost_usd)}${stats.cost_is_estimate ? " (estimated)" : ""} · ${formatCompact(stats.tokens)} tokens · ${formatAmount(stats.sessions, "session")}`),
        stats.unpriced_tokens > 0 && h("p", { class: "faint" }, `The cost leaves out ${formatCompact(stats.unpriced_tokens)} tokens with no known price.`),
      ),
    ),
  );
}

/** @type {Column<ListedSession>[]} */
const SESSION_COLUMNS = [
  { title: "Session", show: sessionLink },
  { title: "State", show: (session) => badge(STATE_TONES[stateOf(session)] ?? "", stateOf(session)) },
  { title: "Agent", show: ({ agent, machine }) => (machine ? `on ${machine}` : agent) },
  { title: "Project", sort: "project", show: ({ workspace }) => h("span", { title: workspace }, lastSegment(workspace)) },
  { title: "Calls", sort: "calls", isNumber: true, show: (session) => formatCount(session.tool_calls) },
  { title: "Interruptions", sort: "interruptions", isNumber: true, show: (session) => formatCount(session.interruptions) },
  { title: "Cost", sort: "cost", isNumber: true, show: (session) => formatDollars(session.cost_usd) },
  { title: "Last active", sort: "updated", isNumber: true, show: ({ updated }) => h("time", { dateTime: updated, title: updated }, formatAge(updated)) },
];

/** @type {Column<RuleStats>[]} */
const RULE_COLUMNS = [
  { title: "Rule", show: ({ policy, rule }) => `${policy}/${rule}` },
  { title: "Halts", isNumber: true, show: ({ halts }) => formatCount(halts) },
  { title: "Denials", isNumber: true, show: ({ denials }) => formatCount(denials) },
  { title: "Questions", isNumber: true, show: (rule) => formatCount(rule.questions) },
  { title: "Approved", isNumber: true, show: ({ approved }) => formatCount(approved) },
  { title: "Refused", isNumber: true, show: ({ refused }) => formatCount(refused) },
  { title: "Steers", isNumber: true, show: ({ steers }) => formatCount(steers) },
  { title: "Notices", isNumber: true, show: ({ notices }) => formatCount(notices) },
];

/** @param {boolean} isLocal */
const gettingStarted = (isLocal) =>
  h(
    "div",
    { class: "card verdict steer" },
    h("h1", null, "No sessions yet"),
    isLocal
      ? [
          h("p", null, "Run ", code("fusebox init"), " in a project, and then start your agent there."),
          h("p", null, "To see what Fusebox would have done in your past sessions, run ", code("fusebox replay"), "."),
        ]
      : h("p", null, "Add a ", code("[server]"), " table with this server's ", code("url"), " to a project's ", code("fusebox.toml"), ", and run ", code("fusebox init"), " there. Or enroll a machine with ", code("fusebox fleet enroll"), "."),
    h("p", { class: "faint" }, "This page updates as soon as a session starts."),
  );

/** @param {{ place: Place, isLocal: boolean, act: Act }} props */
function OverviewView({ place, isLocal, act }) {
  const order = { sort: SORT_KEYS.find((key) => key === place.query.sort) ?? "updated", ascending: place.query.ascending };
  const page = pageNumber(place);
  const query = { sort: order.sort, ascending: String(Boolean(order.ascending)), page: String(page) };
  const live = useLive(`overview ${JSON.stringify(query)}`, () => /** @type {Promise<Overview>} */ (request("overview", query)));
  // The old rows stay while those in a new order load, so that the page does not jump.
  const previous = useRef(live.data);
  const overview = (previous.current = live.data ?? previous.current);
  useTitle(overview?.waiting.length ? `(${overview.waiting.length}) Overview` : "Overview");
  return h(LiveView, { error: live.error, isLocal }, overview && (overview.sessions.length || page ? overviewSections(overview, order, page, act) : [gettingStarted(isLocal), machinesSection(overview.versions)]));
}

/** @param {Overview} overview @param {Place["query"]} order @param {number} page @param {Act} act */
function overviewSections(overview, order, page, act) {
  const { waiting, halted, running, stats } = overview;
  /** @param {ListedSession[]} sessions */
  const count = ({ length }) => (length > MAX_CARDS ? `${MAX_CARDS}+` : length);
  /** @param {ListedSession} session */
  const controls = (session) => h("div", { class: "controls" }, stopOrResume(session, act));
  return [
    h("h1", null, `${count(waiting)} waiting · ${count(halted)} halted · ${count(running)} running`),
    h(
      SettledControls,
      { class: "activities", layout: layoutOf([...waiting, ...halted, ...running]) },
      cards("Waiting for you", waiting, (session) => [questions(session, act), controls(session)]),
      cards("Halted", halted, (session) => [
        session.findings.map((finding) => h("p", null, findingText(finding))),
        session.last_error && h("p", null, "Last error: ", code(session.last_error)),
        controls(session),
      ]),
      cards("Running", running, (session) => [sessionBudget(session), controls(session)]),
    ),
    machinesSection(overview.versions),
    spendSection(overview),
    section("Sessions", table(SESSION_COLUMNS, overview.sessions, order), pager(page, overview.has_more)),
    stats.rules.length > 0 && section("Findings by rule", h(ShortList, { rows: stats.rules, show: (rows) => table(RULE_COLUMNS, rows) })),
  ];
}
