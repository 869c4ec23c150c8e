// Passes pi's events to Fusebox, and carries out the replies.

/** @param {any} pi */
export default function fusebox(pi) {
  /** @type {any[]} */
  let lastReply = [];
  /** The ids of the calls in that reply that have been reported. */
  const reported = new Set();

  /**
   * @param {string} name
   * @param {any} ctx
   * @param {object} fields
   */
  async function report(name, ctx, fields = {}) {
    const session = { session_id: ctx.sessionManager.getSessionId(), transcript_path: ctx.sessionManager.getSessionFile() };
    const payload = { ...session, cwd: ctx.cwd, has_ui: ctx.hasUI, ...fields };
    const reply = await runHook(name, payload);
    if (reply.notice && ctx.hasUI) ctx.ui.notify(reply.notice, "warning");
    else if (reply.notice) console.error(reply.notice);
    return reply;
  }

  /** @param {any} event */
  const call = (event) => ({ tool_name: event.toolName, tool_use_id: event.toolCallId, tool_input: event.input });

  /** @type {Record<string, (event: any, ctx: any) => Promise<unknown>>} */
  const handlers = {
    async input(event, ctx) {
      const reply = await report("input", ctx, { prompt: event.text, source: event.source });
      if (reply.action === "halt") return { action: "handled" };
    },

    async message_end({ message }, ctx) {
      // No other event reports a call whose arguments are not valid.
      if (message.role === "toolResult" && !reported.has(message.toolCallId)) {
        const input = lastReply.find((part) => part.id === message.toolCallId)?.arguments;
        await handlers.tool_result({ ...message, input }, ctx);
      }
      if (message.role !== "assistant") return;
      reported.clear();
      lastReply = message.content;
      await report("message_end", ctx, { details: message });
    },

    async tool_call(event, ctx) {
      reported.add(event.toolCallId);
      const { action, reason = "" } = await report("tool_call", ctx, call(event));
      if (action === "allow") return;
      if (action === "ask") {
        if (await ctx.ui.confirm("Allow this call?", reason)) return;
        const { context } = await report("tool_declined", ctx, call(event));
        return { block: true, reason: ["Fusebox: the user declined this call.", context].filter(Boolean).join("\n") };
      }
      // Blocking alone would not end the loop.
      if (action === "halt") ctx.abort();
      return { block: true, reason };
    },

    async tool_result(event, ctx) {
      const content = event.content.filter((/** @type {any} */ part) => part.type === "text");
      const result = { isError: event.isError, content, details: { truncation: event.details?.truncation } };
      const reply = await report("tool_result", ctx, { ...call(event), details: result });
      if (reply.action === "halt") ctx.abort();
      if (reply.context) return { content: [...event.content, { type: "text", text: reply.context }] };
    },

    async session_compact(event, ctx) {
      await report("session_compact", ctx, { trigger: event.reason, model: ctx.model?.id, details: event.compactionEntry?.usage });
    },

    async agent_before_settle(event, ctx) {
      if (event.outcome !== "completed") return;
      const reply = await report("agent_before_settle", ctx, { last_assistant_message: lastReply });
      if (reply.action !== "refuse") return;
      const entry = { type: "custom_message", customType: "fusebox", content: reply.reason, display: true };
      return { continue: true, entries: [...event.entries, entry] };
    },

    async session_shutdown(event, ctx) {
      // The session goes on after a reload, and a client that got no prompt has no session.
      if (event.reason !== "reload" && lastReply.length > 0) await report("session_shutdown", ctx);
    },
  };
  for (const [name, handler] of Object.entries(handlers)) pi.on(name, handler);
}
