// The JavaScript SDK for Fusebox policies. Start with `export default definePolicy({ … })`.

import { add, reset, spent, total } from "fusebox:policy/ledger@1.1.0";
import { write } from "fusebox:policy/log@1.1.0";
import { send } from "fusebox:policy/notices@1.1.0";
import { read } from "fusebox:policy/workspace@1.1.0";

/** @import { Event, Policy, Settings } from "./types.d.ts" */

/**
 * Returns the policy unchanged, so that the type checker can infer its types.
 * @template {Settings} S @template {object} State @template {string} Rule
 * @param {Policy<S, State, Rule>} policy
 */
export const definePolicy = (policy) => policy;

/** Writes a line to the policy's log. The agent never sees it. @param {string} line */
export const log = (line) => write(line);

/**
 * Tells the user something, without stopping the agent or adding to the model's context.
 * @param {string} rule @param {string} message
 */
export const notify = (rule, message) => send(rule, message);

/** Counters that sessions share. A policy that uses them lists `ledger` in its `capabilities`. */
export const ledger = { add, reset, spent, total };

/** Returns whether the user has just sent a prompt or lifted a halt. @param {Event} event */
export const isFreshStart = (event) => event.prompt()?.fromPerson ?? event.kind() === "resume";

/** Reads a workspace file. Returns undefined if it cannot be read, as in a replay. @param {string} path */
export function readFile(path) {
  try {
    return read(path);
  } catch (error) {
    write(`cannot read ${path}: ${error}`);
    return undefined;
  }
}

/** Throw this error from `validate`. Fusebox shows the user the line that sets the key. */
export class SettingsError extends Error {
  /** @param {string} key @param {string} message */
  constructor(key, message) {
    super(message);
    this.payload = { key, message };
  }
}

/** @param {unknown} value */
const typeOf = (value) => (Array.isArray(value) ? "array" : typeof value);

/**
 * A setting must have the type of its default. List items must have the type of the default's first item.
 * @param {unknown} value @param {unknown} model
 */
function matchesType(value, model) {
  if (!Array.isArray(value) || !Array.isArray(model)) return typeOf(value) === typeOf(model);
  return value.every((item) => typeOf(item) === typeOf(model[0] ?? item));
}

// Fingerprints and times are BigInts, which JSON cannot represent.
/** @param {string} _ @param {unknown} value */
const pack = (_, value) => (typeof value === "bigint" ? { $bigint: String(value) } : value);
/** @param {string} _ @param {any} value */
const unpack = (_, value) => (value?.$bigint === undefined ? value : BigInt(value.$bigint));

/**
 * Builds the component's exports. `fusebox policy build` calls this.
 * @param {Policy<Settings, object, string>} policy @param {string} name @param {string} version @param {string} summary
 */
export function exported(policy, name, version, summary) {
  const declared = Object.entries(policy.settings);
  const defaults = Object.fromEntries(declared.map(([key, setting]) => [key, setting.default]));
  return {
    describe: () => ({
      name,
      version,
      summary,
      rules: Object.entries(policy.rules).map(([name, rule]) => ({ name, settings: [], ...rule })),
      settingsSchema: JSON.stringify({
        type: "object",
        properties: Object.fromEntries(declared.map(([key, setting]) => [key, { type: typeOf(setting.default), ...setting }])),
      }),
      events: policy.events,
      capabilities: [...(policy.capabilities ?? []), ...(policy.reads ?? []).map((glob) => `workspace:${glob}`)],
    }),

    /** @param {string} json */
    validate(json) {
      const given = JSON.parse(json);
      for (const [key, value] of Object.entries(given)) {
        if (!Object.hasOwn(defaults, key)) throw new SettingsError(key, `unknown setting \`${key}\``);
        if (!matchesType(value, defaults[key])) throw new SettingsError(key, `expected a value like ${JSON.stringify(defaults[key])}`);
      }
      policy.validate?.({ ...defaults, ...given });
    },

    /** @param {string} json @param {Uint8Array} stored @param {Event} event */
    evaluate(json, stored, event) {
      try {
        const state = { ...policy.state, ...JSON.parse(new TextDecoder().decode(stored) || "{}", unpack) };
        const findings = [...policy.evaluate({ ...defaults, ...JSON.parse(json) }, state, event)];
        return { findings, state: new TextEncoder().encode(JSON.stringify(state, pack)) };
      } catch (error) {
        if (error instanceof Error && error.stack) write(error.stack);
        throw Object.assign(new Error("the policy failed"), { payload: String(error) });
      }
    },
  };
}
