// Lists a session's checkpoints, and returns to one after showing what that would change.

const MAX_LISTED_FILES = 5;

/** @param {Checkpoint} checkpoint */
function describeCheckpoint({ kind, label }) {
  if (kind === "start") return "The start of the session";
  if (kind === "turn") return `The start of the turn “${label}”`;
  return [{ green: "When this passed: ", undo: "Before " }[kind] ?? "Before ", code(label)];
}

/** @param {Checkpoint} checkpoint */
function describeFiles({ files }) {
  const more = files.length > MAX_LISTED_FILES ? ` and ${files.length - MAX_LISTED_FILES} more` : "";
  return files.slice(0, MAX_LISTED_FILES).map(({ kind, path }) => `${kind} ${path}`).join(", ") + more;
}

/** @param {{ session: ListedSession, checkpoints: Checkpoint[], act: Act }} props */
function Checkpoints({ session, checkpoints, act }) {
  const [preview, setPreview] = useState(/** @type {(UndoPlan & { id: string }) | null} */ (null));
  const close = () => setPreview(null);
  /** @param {string} id */
  async function open(id) {
    const plan = /** @type {UndoPlan | null} */ (await act(session, { action: "plan-undo", checkpoint: id }));
    setPreview(plan && { ...plan, id });
  }
  /** @param {string} checkpoint @param {string} plan */
  function undo(checkpoint, plan) {
    close();
    act(session, { action: "undo", checkpoint, plan }, "The files were restored. To reverse this, return to the newest checkpoint.");
  }
  /** @type {Column<Checkpoint>[]} */
  const columns = [
    { title: "Checkpoint", show: describeCheckpoint },
    { title: "Changes that followed", show: describeFiles },
    { title: "Saved", show: ({ time }) => formatAge(time) },
    { title: "Id", show: ({ id }) => code(id) },
    { title: "Undo", show: ({ id }) => h("button", { "aria-label": `Undo to ${id}`, onClick: () => open(id) }, "Undo to here…") },
  ];
  return section(
    "Checkpoints",
    h(ShortList, { rows: checkpoints, show: (rows) => table(columns, rows) }),
    preview &&
      h(
        Dialog,
        { title: `Return to ${preview.id}?`, onClose: close },
        preview.steps.length === 0 && h("p", null, "There is nothing to revert."),
        h("ul", null, preview.steps.map(({ verb, path, reason }) => h("li", null, `${verb} `, code(path), reason && `: ${reason}`))),
        preview.remark && h("p", null, formatMessage(preview.remark)),
        preview.diff && h("details", null, h("summary", null, "What the agent has changed since"), diffLines(preview.diff.trimEnd().split("\n"))),
        h("div", { class: "controls" }, button("Cancel", close), preview.plan && button("Undo", () => undo(preview.id, preview.plan ?? ""), "danger")),
      ),
  );
}
