// A server's machines: their bundle, their last contact, and when their guard was off.

/** @param {string} time */
const timeAgo = (time) => h("time", { dateTime: time, title: time }, formatAge(time));

/** @param {Record<string, number>} versions */
const versionCounts = (versions) =>
  Object.entries(versions).map(([version, count]) => `${formatCount(count)} ${version ? `on ${version}` : "with no version"}`).join(" · ");

/** @param {Machine} machine */
function guardHistory({ off }) {
  /** @param {Machine["off"][number]} suspension */
  function line({ project, from, until, reason, partial }) {
    const length = formatAmount(Math.ceil((Date.parse(until) - Date.parse(from)) / 60_000), "minute");
    const isNow = Date.parse(until) > Date.now();
    return h("p", { title: project }, isNow ? badge("ask", "off now") : "Off", partial && " except required policies", ` for ${length} in ${lastSegment(project)}, from `, timeAgo(from), reason && `: ${reason}`);
  }
  return off.length ? h(ShortList, { rows: [...off].reverse(), show: (rows) => rows.map(line) }) : "Never off";
}

/** @param {Machine} machine */
function machineProblems({ revoked, problem, flags }) {
  const lines = [
    revoked && h("p", null, badge("notice", "revoked")),
    problem && h("p", null, badge("ask", "not updated"), " ", formatMessage(problem)),
    ...[...flags].reverse().map(({ kind, detail, noticed }) => h("p", null, badge("halt", kind), ` ${detail}, `, timeAgo(noticed))),
  ].filter(Boolean);
  return lines.length ? lines : "None";
}

/** @type {Column<Machine>[]} */
const MACHINE_COLUMNS = [
  { title: "Machine", show: ({ name }) => h("strong", null, name) },
  { title: "User", show: ({ owner, account }) => (owner && account ? `${owner} (${account})` : owner || account || "–") },
  { title: "Bundle", show: ({ version, digest, shadow }) => h("span", { title: digest ?? "" }, version ?? "–", shadow && `, and ${shadow} in shadow mode`) },
  { title: "Last contact", show: ({ last_contact: time }) => (time ? timeAgo(time) : "Never") },
  { title: "Guard", show: (machine) => (machine.last_contact ? guardHistory(machine) : "–") },
  { title: "Problems", show: machineProblems },
];

/** @param {Record<string, number>} versions */
const machinesSection = (versions) =>
  Object.keys(versions).length > 0 && section("Machines", h("p", { class: "card" }, `${versionCounts(versions)} · `, h("a", { href: linkTo(["machines"]) }, "All machines")));

/** @param {{ place: Place, isLocal: boolean }} props */
function MachinesView({ place, isLocal }) {
  const page = pageNumber(place);
  const { data, error } = useLive(`machines ${page}`, () => /** @type {Promise<MachineList>} */ (request("machines", { page: String(page) })));
  useTitle("Machines");
  return h(LiveView, { error, isLocal }, data && [h("h1", null, versionCounts(data.versions) || "No machines yet"), table(MACHINE_COLUMNS, data.machines), pager(page, data.has_more)]);
}
