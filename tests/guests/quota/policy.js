// Allows each user one call a day on `main`, while the team has spent less than five dollars.

import { definePolicy, ledger } from "./fusebox-sdk/fusebox.js";

export default definePolicy({
  rules: { quota: { summary: "The quota is used up." } },
  events: ["tool-call"],
  capabilities: ["ledger"],
  settings: {},
  state: {},
  *evaluate(_settings, _state, event) {
    if (event.context().branch !== "main") return ledger.reset("user", "calls");
    const since = (event.time() ?? 86_400_000n) - 86_400_000n;
    ledger.add("user", "calls", 1);
    if (ledger.total("user", "calls", since) > 1n || ledger.spent("label:team", since).usd >= 5) {
      yield { rule: "quota", action: "deny", message: "used up", remedy: "Wait." };
    }
  },
});
