// Runs `fusebox hook` for a plugin. Every decision is made there.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";

/**
 * @typedef {object} Reply
 * @property {"allow" | "ask" | "refuse" | "halt"} action
 * @property {string} [reason]
 * @property {string} [context] Text for the model.
 * @property {string} [notice] Text for the user.
 */

/**
 * A client loads the user's, the project's and a supervised run's copy of this module. Only one
 * of them reports the events in a directory, and the run's copy takes precedence.
 * @type {{ run?: string, byDirectory: Map<string, string> }}
 */
const owners = (/** @type {any} */ (globalThis)[Symbol.for("fusebox.owners")] ??= { byDirectory: new Map() });
if (Object.values(HOOKS).some(({ command }) => / --run \S+$/.test(command))) owners.run = import.meta.url;

/** @param {string} directory */
function isOwner(directory) {
  const owner = owners.run ?? owners.byDirectory.get(directory);
  if (owner && owner !== import.meta.url && existsSync(new URL(owner))) return false;
  owners.byDirectory.set(directory, import.meta.url);
  return true;
}

/** @param {string} event */
function invocation(event) {
  const { command, timeoutSeconds } = HOOKS[event];
  const options = /** @type {const} */ ({ encoding: "utf8", timeout: timeoutSeconds * 1000, killSignal: "SIGKILL" });
  return { args: ["-c", `exec ${command}`], options };
}

/**
 * Parses the hook's output. Without a valid reply, a tool call is refused.
 * @param {string} event
 * @param {() => string} readOutput
 * @returns {Reply}
 */
function toReply(event, readOutput) {
  try {
    const reply = JSON.parse(readOutput());
    if (!["allow", "ask", "refuse", "halt"].includes(reply.action)) throw new Error("its reply is not valid");
    return reply;
  } catch (thrown) {
    const error = /** @type {Error & { signal?: string }} */ (thrown);
    const cause = error.signal ? "it timed out or was killed" : error.message.trim().split("\n").at(-1);
    const reason = `Fusebox: the guard did not run (${cause}). Run: fusebox doctor`;
    return { action: HOOKS[event].blocksOnFailure ? "refuse" : "allow", reason, notice: reason };
  }
}

/**
 * @param {string} event
 * @param {{ cwd: string }} payload
 * @returns {Promise<Reply>}
 */
function runHook(event, payload) {
  if (!isOwner(payload.cwd)) return Promise.resolve({ action: "allow" });
  const { args, options } = invocation(event);
  return new Promise((resolve) => {
    const child = execFile("/bin/sh", args, options, (error, output) => {
      resolve(toReply(event, () => { if (error) throw error; return output; }));
    });
    // The callback reports a hook that exits without reading its input.
    child.stdin?.on("error", () => {}).end(JSON.stringify(payload));
  });
}
