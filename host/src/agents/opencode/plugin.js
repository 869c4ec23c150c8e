// Passes OpenCode's events to Fusebox, and carries out the replies.
import { execFileSync } from "node:child_process";

/**
 * Like `runHook`, for an event that the client would not wait for.
 * @param {string} event
 * @param {{ cwd: string }} payload
 * @returns {Reply}
 */
function runHookNow(event, payload) {
  if (!isOwner(payload.cwd)) return { action: "allow" };
  const { args, options } = invocation(event);
  return toReply(event, () => execFileSync("/bin/sh", args, { ...options, input: JSON.stringify(payload), stdio: "pipe" }));
}

/**
 * @typedef {object} Session
 * @property {string} main The id of the main agent's session.
 * @property {object} [choice] The agent and the model that the user chose.
 * @property {string} [model] The model of the current request.
 * @property {boolean} [isSummary] Whether the current request compacts the conversation.
 * @property {string} [text] The latest text of the current reply.
 */

/** @param {{ client: any, directory: string }} context */
export async function Fusebox({ client, directory }) {
  const hasUi = !process.argv.includes("run");
  /** @type {Map<string, Session>} */
  const sessions = new Map();

  /**
   * Finds the main agent's session, which differs from this one in a subagent.
   * @param {string} id
   * @returns {Promise<Session>}
   */
  async function load(id) {
    let session = sessions.get(id);
    if (!session) {
      const parent = (await client.session.get({ path: { id } })).data?.parentID;
      const main = parent ? (await load(parent)).main : id;
      sessions.set(id, (session = { main }));
    }
    return session;
  }

  /**
   * @param {string} id
   * @param {object} fields
   */
  function payload(id, fields = {}) {
    const main = sessions.get(id)?.main ?? id;
    return { session_id: main, agent_id: main === id ? undefined : id, cwd: directory, has_ui: hasUi, ...fields };
  }

  /** @param {Reply} reply */
  function show(reply) {
    if (reply.notice && hasUi) client.tui.showToast({ body: { message: reply.notice, variant: "warning", duration: 20_000 } });
    else if (reply.notice) console.error(reply.notice);
    return reply;
  }

  /** @type {(name: string, id: string, fields?: object) => Promise<Reply>} */
  const report = (name, id, fields) => load(id).then(() => runHook(name, payload(id, fields))).then(show);
  /** @type {(name: string, id: string, fields?: object) => Reply} */
  const reportNow = (name, id, fields) => show(runHookNow(name, payload(id, fields)));
  // `opencode run` would exit while an asynchronous hook was refusing a finish.
  const reportBeforeExit = hasUi ? report : reportNow;
  /** @type {(call: any, input: unknown) => object} */
  const call = ({ tool, callID }, input) => ({ tool_name: tool, tool_use_id: callID, tool_input: input });

  /** @param {any} part */
  async function onPart(part) {
    const [id, session] = [part.sessionID, sessions.get(part.sessionID)];
    if (!session) return;
    if (part.type === "text") session.text = part.text;
    if (part.type === "tool" && part.state.status === "error") {
      reportNow("tool-error", id, { ...call(part, part.state.input), details: part.state });
    }
    if (part.type !== "step-finish") return;
    reportNow("step-finish", id, { model: session.model, details: part });
    if (part.reason !== "stop" || session.main !== id || session.isSummary) return;
    const reply = await reportBeforeExit("turn-finish", id, { last_assistant_message: session.text });
    if (reply.action === "refuse") {
      await client.session.promptAsync({ path: { id }, body: { ...session.choice, parts: [{ type: "text", text: reply.reason }] } });
    }
  }

  /** @type {Record<string, (input: any, output: any) => Promise<void>>} */
  const hooks = {
    async "chat.message"({ sessionID }, { message, parts }) {
      (await load(sessionID)).choice = { agent: message.agent, model: message.model };
      const fields = { details: parts.filter((/** @type {any} */ part) => part.type === "text") };
      await reportBeforeExit("chat.message", sessionID, fields);
    },

    async "chat.params"({ sessionID, agent, model }) {
      if (agent === "title") return;
      Object.assign(await load(sessionID), { model: model.id, isSummary: agent === "compaction", text: "" });
      const reply = await report("chat.params", sessionID);
      // This ends the loop before the request is sent, which refusing a call would not.
      if (reply.action === "halt") throw new Error(reply.reason);
    },

    async "tool.execute.before"(input, { args }) {
      const reply = await report("tool.execute.before", input.sessionID, call(input, args));
      if (reply.action !== "allow") throw new Error(reply.reason);
    },

    async "tool.execute.after"(input, result) {
      // The result of an MCP tool has a list of parts instead of `output`.
      const output = result?.output ?? result?.content?.map((/** @type {any} */ part) => part.text).join("\n");
      const metadata = { exit: result?.metadata?.exit, truncated: result?.metadata?.truncated };
      const details = { status: "completed", output, metadata };
      const { context } = await report("tool.execute.after", input.sessionID, { ...call(input, input.args), details });
      if (context && result?.content) result.content.push({ type: "text", text: context });
      else if (context && result) result.output += `\n\n${context}`;
    },

    async event({ event: { type, properties } }) {
      if (type === "message.part.updated") await onPart(properties.part);
      if (type === "session.compacted") reportNow(type, properties.sessionID);
    },

    async dispose() {
      for (const [id, { main }] of sessions) if (id === main) reportNow("dispose", id);
    },
  };
  return hooks;
}
