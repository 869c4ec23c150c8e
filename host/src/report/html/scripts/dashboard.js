// The dashboard's frame, and its view of one session.

/** Shows a view's content, and why it is missing or out of date. @param {{ error: RequestError | null, isLocal: boolean, children?: Children }} props */
function LiveView({ error, isLocal, children }) {
  if (error?.status === FORBIDDEN) {
    return h("div", { class: "card verdict steer" }, h("h1", null, "Sign in"), h(SecretForm, { isLocal, onAccepted: refreshNow }));
  }
  return h(
    Fragment,
    null,
    error && h("p", { class: "card verdict halt", role: "alert" }, `Error: ${error.message}.`, children && " This page is out of date, and keeps trying."),
    children || (!error && h("p", { class: "faint" }, "Loading…")),
  );
}

/** Requests only the part of the timeline that is new or can have changed. @param {string} agent @param {string} name @param {LiveSession | undefined} known */
async function loadSession(agent, name, known) {
  const settled = known?.details.settled ?? 0;
  /** @type {Omit<LiveSession, "details"> & { details: LiveSession["details"] | null }} */
  const update = await request("session", { agent, name, version: known?.version ?? "", settled: String(settled) });
  if (known && update.details) update.details.page.timeline = [...known.details.page.timeline.slice(0, settled), ...update.details.page.timeline];
  return /** @type {LiveSession} */ ({ ...update, details: update.details ?? known?.details });
}

/** @param {{ agent: string, name: string, query: Place["query"], isLocal: boolean, act: Act }} props */
function LiveSessionView({ agent, name, query, isLocal, act }) {
  const { data, error } = useLive(linkTo([agent, name]), (/** @type {LiveSession | undefined} */ known) => loadSession(agent, name, known));
  if (!data) return h(LiveView, { error, isLocal });
  const [{ listed: session, details }, state] = [data, stateOf(data.listed)];
  const controls = h(
    SettledControls,
    { layout: layoutOf([session]) },
    state === "waiting" && questions(session, act),
    state === "running" && sessionBudget(session),
    h("div", { class: "controls" }, stopOrResume(session, act)),
  );
  const title = { waiting: "Waiting for you", running: "Running", idle: `Idle, last active ${formatAge(session.updated)}`, halted: undefined, passed: undefined }[state];
  return h(
    LiveView,
    { error, isLocal },
    h(
      SessionView,
      { session: details.page, query, title, tone: STATE_TONES[state], controls },
      details.checkpoints.length > 0 && h(Checkpoints, { session, checkpoints: details.checkpoints, act }),
    ),
  );
}

/** @param {{ isLocal: boolean }} props */
function Dashboard({ isLocal }) {
  const [place, { act, view }] = [usePlace(), useActions(isLocal)];
  const [kind, agent = "", name = ""] = place.path;
  const views = {
    session: () => h(LiveSessionView, { key: linkTo(place.path), agent, name, query: place.query, isLocal, act }),
    machines: () => h(MachinesView, { place, isLocal }),
  };
  const subview = kind === "session" || kind === "machines" ? views[kind]() : null;
  return h(
    Fragment,
    null,
    h("header", null, subview ? h(BackLink, null) : h("strong", null, "Fusebox"), h("span", null, kind === "session" ? `${agent} · ${name}` : "dashboard")),
    subview ?? h(OverviewView, { place, isLocal, act }),
    view,
  );
}
