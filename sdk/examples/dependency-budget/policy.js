import { definePolicy, notify } from "./fusebox-sdk/fusebox.js";

const INSTALLS = /^(npm (i|install|add)|(pnpm|yarn|bun|cargo|uv|poetry) add|pip3? install|go get)$/;
/** These options take a value that is not a package name. */
const VALUED = ["-r", "-e", "-c", "-F", "--features", "--filter", "--group", "--index-url", "--prefix", "-p"];

/** @param {{ program: string, arguments: string[] }} command */
function packagesOf({ program, arguments: [verb, ...words] }) {
  if (!INSTALLS.test(`${program} ${verb}`)) return [];
  const named = words.filter((word, index) => !/^[-./]/.test(word) && !VALUED.includes(words[index - 1] ?? ""));
  return named.map((word) => word.replace(/(?<=.)[@=<>~[].*/, "").slice(0, 100));
}

export default definePolicy({
  rules: {
    "one-too-many": { summary: "The session adds more packages than allowed.", settings: ["max_packages"] },
    "last-one": { summary: "The session has reached the limit. This is a notice.", settings: ["max_packages"] },
  },
  events: ["tool-call"],
  settings: { max_packages: { default: 3, description: "The number of packages that a session may add without approval." } },
  state: { added: /** @type {string[]} */ ([]) },

  *evaluate(settings, state, event) {
    for (const name of event.commands().flatMap(packagesOf)) {
      if (state.added.includes(name)) continue;
      if (state.added.length < settings.max_packages) {
        state.added.push(name);
        if (state.added.length === settings.max_packages) notify("last-one", `The agent is adding ${state.added.join(", ")}.`);
        continue;
      }
      const message = `adding ${name} exceeds the package limit, because the session already added ${state.added.join(", ")}`;
      yield { rule: "one-too-many", action: "ask", message, remedy: "Use a package that the project already has.", target: name };
    }
  },
});
