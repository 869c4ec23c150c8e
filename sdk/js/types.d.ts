// The types of a policy and of an event. `wit/events.wit` documents every field.

export type Action = "steer" | "ask" | "deny" | "halt";

export type Settings = Record<string, { default: unknown; description: string }>;

type Values<S extends Settings> = { [Key in keyof S]: S[Key]["default"] };

export interface Policy<S extends Settings, State, Rule extends string> {
  rules: Record<Rule, { summary: string; settings?: string[] }>;
  /** The kinds of event that the policy evaluates. The host sends no others. */
  events: Kind[];
  /** Globs for the workspace files that the policy reads. The user must grant access to them. */
  reads?: string[];
  /** The other services that the policy needs from the host, such as `ledger`. */
  capabilities?: string[];
  settings: S;
  /** The initial state. The host stores the state as JSON, and limits its size. */
  state: State;
  /** Evaluates one event, and updates `state` in place. */
  evaluate(settings: Values<S>, state: State, event: Event): Iterable<Finding<NoInfer<Rule>>>;
  /** Checks constraints that the types of the settings cannot express. It runs once, when the policy loads. */
  validate?(settings: Values<S>): void;
}

export interface Finding<Rule> {
  rule: Rule;
  action: Action;
  /** What happened, and why it is a problem. */
  message: string;
  /** What the agent should do next. */
  remedy: string;
  /** What the finding is about, such as a path. An approval applies to one rule and one target. */
  target?: string;
}

export type Kind =
  | "session-start" | "prompt" | "goal" | "model-request" | "model-reply" | "usage" | "tool-call" | "tool-result"
  | "files-changed" | "check-result" | "plan" | "compaction" | "interrupt"
  | "verification" | "finish-attempt" | "session-end" | "resume";

export type Access = "read" | "write" | "delete";

export interface Path { resolved: string; relative?: string; zone: string }

export interface Context {
  agent?: string;
  workspace?: string;
  user?: string;
  machine?: string;
  remote?: string;
  branch?: string;
  attended: boolean;
  parent?: string;
  depth: number;
  labels: { name: string; value: string }[];
}

export interface Check {
  command: string;
  identity: bigint;
  runner: string;
  passed: boolean;
  failures?: number;
  failingTests: string[];
  fingerprint: bigint;
  error: string;
  sinceLastRun: "unchanged" | "possible" | "changed";
  endsRound: boolean;
}

export interface Usage {
  model?: string;
  tokens: { input: bigint; cacheRead: bigint; cacheWrite: bigint; output: bigint };
  costUsd?: number;
  contextWindow?: bigint;
}

export interface Verification {
  outcome: string;
  reason: string;
  failingTests: string[];
  testChanges: { path: Path; kind: "added" | "modified" | "deleted" | "restored"; unread: boolean }[];
  runnerDetections: { path: Path; code: string }[];
}

/** Each method calls the host. A method that does not apply to the event returns undefined or an empty value. */
export interface Event {
  kind(): Kind;
  time(): bigint | undefined;
  subagent(): string | undefined;
  text(): string;
  context(): Context;
  session(): { agent: string; workspace?: string } | undefined;
  prompt(): { fromPerson: boolean } | undefined;
  goal(): { fingerprint: bigint; taskId?: string } | undefined;
  reply(): { fingerprint?: bigint; toolCalls: number; malformed: boolean } | undefined;
  usage(): Usage | undefined;
  call(): { id: string; tool: string; summary: string; fingerprint: bigint; tags: string[]; credentials: string[] } | undefined;
  input(): string | undefined;
  files(): { access: Access; path: Path; tags: string[] }[];
  commands(): { program: string; arguments: string[]; tags: string[] }[];
  connections(): { host?: string; loopback: boolean; sends: boolean }[];
  opaque(): { access?: Access; cause: string }[];
  secretUses(): { source: string; place: string; host?: string }[];
  repository(resolvedPath: string): string | undefined;
  edits(resolvedPath: string): { before?: string; after: string }[] | undefined;
  toolResult(): { outcome: "succeeded" | "failed" | "denied" | "interrupted"; exitCode?: number; fingerprint?: bigint; size: bigint } | undefined;
  changes(): { path: Path; kind: "added" | "modified" | "deleted" | "restored"; author: string; before?: bigint; after?: bigint }[];
  check(): Check | undefined;
  plan(): { text: string; status: "pending" | "in-progress" | "done" }[];
  compaction(): { automatic: boolean } | undefined;
  finish(): { backgroundTasks: string[]; changedFiles: boolean; told: string[]; awaitsApproval: boolean } | undefined;
  lostWork(): { checkpoint: string; files: { path: Path; tags: string[]; words: number; lostWords: number }[] } | undefined;
  verification(): Verification | undefined;
}
