// The controls with which a person approves, refuses, stops and resumes.

const SETTLE_MILLISECONDS = 700;

/** @param {{ isLocal: boolean, onAccepted: () => void, onCancel?: () => void }} props */
function SecretForm({ isLocal, onAccepted, onCancel }) {
  const [problem, setProblem] = useState("");
  /** @param {SubmitEvent} event */
  async function onSubmit(event) {
    event.preventDefault();
    const secret = String(new FormData(/** @type {HTMLFormElement} */ (event.currentTarget)).get("secret")).trim();
    try {
      await request("secret", {}, {}, secret);
      credentials.secret = secret;
      onAccepted();
    } catch (error) {
      const { status, message } = /** @type {RequestError} */ (error);
      setProblem(status === FORBIDDEN ? `That was not accepted: ${message}.` : `Error: ${message}.`);
    }
  }
  return h(
    "form",
    { onSubmit },
    h("p", null, isLocal ? ["Paste the secret that ", code("fusebox ui"), " printed in your terminal."] : "Enter your token. To act, it must be an approver's or an administrator's.", " This page forgets it when you close or reload it."),
    h(
      "div",
      { class: "controls" },
      // A browser would offer to store the text of a password field.
      h("input", { name: "secret", class: "secret", required: true, autofocus: true, autocomplete: "off", autocapitalize: "off", spellcheck: false, "aria-label": isLocal ? "Secret" : "Token" }),
      h("button", { class: "primary" }, "Continue"),
      onCancel && button("Cancel", onCancel),
    ),
    problem && h("p", { class: "bad", role: "alert" }, formatMessage(problem)),
  );
}

/** Returns the function that sends actions, and the element that asks for the secret and shows their results. @param {boolean} isLocal */
function useActions(isLocal) {
  const [answer, setAnswer] = useState(/** @type {{ give: (isAccepted: boolean) => void } | null} */ (null));
  const [message, setMessage] = useState({ text: "", isError: false });
  useEffect(() => {
    const timer = message.isError ? 0 : setTimeout(() => message.text && setMessage({ text: "", isError: false }), 8000);
    return () => clearTimeout(timer);
  }, [message]);

  /** @type {Act} */
  async function act(session, body, success = "") {
    try {
      const result = await request("session", { agent: session.agent, name: session.session }, body);
      setMessage({ text: success, isError: false });
      return result;
    } catch (error) {
      const { status, message: cause } = /** @type {RequestError} */ (error);
      if (status !== FORBIDDEN) {
        setMessage({ text: `Error: ${cause}.`, isError: true });
        return null;
      }
      const isAccepted = await new Promise((give) => setAnswer({ give }));
      setAnswer(null);
      return isAccepted ? act(session, body, success) : null;
    } finally {
      refreshNow();
    }
  }

  const cancel = () => answer?.give(false);
  const view = [
    answer && h(Dialog, { title: "Confirm that it is you", onClose: cancel }, h(SecretForm, { isLocal, onAccepted: () => answer.give(true), onCancel: cancel })),
    h("div", { role: "status" }, message.text && h("div", { class: `card toast ${message.isError ? "halt" : "success"}` }, h("span", null, formatMessage(message.text)), button("Dismiss", () => setMessage({ text: "", isError: false })))),
  ];
  return { act, view };
}

/**
 * Ignores clicks on its buttons for a moment after `layout` changes. Otherwise a double click, or a
 * new question that arrives during a click, could answer a question that the person has not read.
 * @param {{ layout: string, class?: string, children?: Children }} props
 */
function SettledControls({ layout, class: classes, children }) {
  const [settled, setSettled] = useState(layout);
  const container = useRef(/** @type {HTMLDivElement | null} */ (null));
  const hadFocus = container.current?.contains(document.activeElement);
  useLayoutEffect(() => {
    if (hadFocus && document.activeElement === document.body) container.current?.focus({ preventScroll: true });
    const timer = setTimeout(() => setSettled(layout), SETTLE_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [layout]);
  /** @param {Event} event */
  const onClickCapture = (event) => settled !== layout && event.target instanceof HTMLButtonElement && event.stopPropagation();
  return h("div", { ref: container, class: classes, tabIndex: -1, role: "group", "aria-disabled": settled !== layout, onClickCapture }, children);
}

/** @param {ListedSession[]} sessions */
const layoutOf = (sessions) => JSON.stringify(sessions.map((session) => [session.agent, session.session, session.halted, session.questions]));

/** @param {ListedSession} session @param {Act} act */
const questions = (session, act) =>
  session.questions.map(({ code: id, findings, call, in_client: isInClient }) => {
    const isOnce = findings.some((finding) => finding.once);
    /** @param {string} text @param {string} action @param {string} result */
    const answer = (text, action, result, tone = "") => button(text, () => act(session, { action, code: id }, result), tone);
    const next = isInClient ? "Also answer the prompt in the agent's client." : "Tell the agent to try again.";
    return h(
      "div",
      { key: id, class: "question" },
      findings.map((finding) => h("p", null, findingText(finding))),
      call && h("pre", { class: "output" }, call),
      isInClient && h("p", { class: "faint" }, "The agent's client is showing its own prompt for this call, which an answer here does not close."),
      h(
        "div",
        { class: "controls" },
        answer(isOnce ? "Approve once" : "Approve", "approve", `Approved. ${next}`, "primary"),
        isOnce && answer("Approve for the session", "approve-for-session", `Approved for the session. ${next}`),
        answer("Refuse", "refuse", isInClient ? `Refused. ${next}` : "Refused. The call is denied until your next prompt."),
      ),
    );
  });

/** @param {ListedSession} session @param {Act} act */
function stopOrResume(session, act) {
  const next = session.is_run ? "To continue the run, use `fusebox run --resume`." : "Send the agent a prompt to continue.";
  const resumed = session.halt_cause === "condition" ? "Resumed. It will halt again, unless the limit has been raised or has ended." : `Resumed. ${next}`;
  if (session.machine) return session.halted && h("span", null, `It can be resumed only on ${session.machine}.`);
  if (session.is_project_stopped) return h("span", null, "The whole project is stopped. To continue, run ", code("fusebox resume"), " there.");
  if (session.halted) return button("Resume", () => act(session, { action: "resume" }, resumed), "primary");
  return session.outcome === "open" && button("Stop", () => act(session, { action: "stop" }, "Stopped. No further tool call will run."), "danger");
}
