// The types of the data that the host sends. Preact and uPlot declare their own global names.

declare const preactHooks: typeof import("preact/hooks");

type Children = import("preact").ComponentChildren;
type Action = "steer" | "ask" | "deny" | "halt";

interface Notice {
  policy: string;
  rule: string;
  message: string;
  shadow?: boolean;
}

interface Finding extends Notice {
  action: Action | "notice";
  remedy?: string;
  context?: string;
  once?: boolean;
}

interface FileDiff {
  path: string;
  lines: string[];
  omitted: number;
}

interface TimelineEntry {
  kind: string;
  call: number;
  time?: number;
  text: string;
  full_text?: string;
  result?: string;
  output?: string;
  failed?: boolean;
  diffs?: FileDiff[];
  spend?: { tokens: number; usd: number | null; context: number | null };
  findings?: Finding[];
  shadow?: Finding[];
  notices?: Notice[];
}

interface SessionReport {
  goal: string | null;
  first_prompt: string | null;
  outcome: "open" | "halted" | "passed";
  halt: Finding[];
  round: number;
  last_error: string | null;
  rounds: { round: number; files: string[]; passed: boolean | null; error: string | null; cost_usd: number | null }[];
  files_changed: { path: string; kind: string; author: string }[];
  tests_untouched: boolean | null;
  tests_changed: string[];
  verification_summary: string | null;
  checkpoint: { id: string; description: string } | null;
  restart_prompt: string | null;
}

interface Usage {
  tool_calls: number;
  tokens: number | null;
  cost_usd: number | null;
}

interface SessionPage extends Usage {
  name: string;
  agent: string;
  cost_is_estimate: boolean;
  is_replay: boolean;
  halted_at: number | null;
  after_halt: Usage | null;
  report: SessionReport | null;
  unverified: string | null;
  timeline: TimelineEntry[];
}

interface ListedSession {
  session: string;
  agent: string;
  workspace: string;
  title: string;
  updated: string;
  activity: "running" | "waiting" | "halted" | "unindexed" | null;
  outcome: SessionReport["outcome"];
  halted: boolean;
  halt_cause: string | null;
  machine: string | null;
  is_run: boolean;
  is_project_stopped: boolean;
  findings: Finding[];
  last_error: string | null;
  tool_calls: number;
  cost_usd: number | null;
  interruptions: number;
  budget: { max_usd: number; per: string; spent_usd: number | null } | null;
  questions: { code: string; findings: Finding[]; call: string | null; in_client: boolean }[];
}

interface Checkpoint {
  id: string;
  time: string;
  kind: string;
  label: string;
  files: { path: string; kind: string }[];
}

interface LiveSession {
  listed: ListedSession;
  version: string;
  details: { page: SessionPage; settled: number; checkpoints: Checkpoint[] };
}

interface UndoPlan {
  plan: string | null;
  steps: { path: string; verb: string; reason: string | null }[];
  diff: string;
  remark: string | null;
}

interface Amounts {
  sessions: number;
  tokens: number;
  cost_usd: number;
  cost_is_estimate: boolean;
  unpriced_tokens: number;
}

interface RuleStats {
  policy: string;
  rule: string;
  steers: number;
  questions: number;
  approved: number;
  refused: number;
  denials: number;
  halts: number;
  notices: number;
}

interface Overview {
  waiting: ListedSession[];
  halted: ListedSession[];
  running: ListedSession[];
  sessions: ListedSession[];
  has_more: boolean;
  stats: Amounts & { by_day: (Amounts & { name: string })[]; rules: RuleStats[] };
  budgets: { period: string; group: string; max_usd: number; spent_usd: number }[];
  versions: Record<string, number>;
}

interface Machine {
  name: string;
  owner: string | null;
  account: string;
  revoked: boolean;
  last_contact: string | null;
  version: string | null;
  digest: string | null;
  shadow: string | null;
  problem: string | null;
  off: { project: string; from: string; until: string; reason: string | null; partial: boolean }[];
  flags: { noticed: string; kind: string; detail: string }[];
}

interface MachineList {
  versions: Record<string, number>;
  machines: Machine[];
  has_more: boolean;
}

interface Column<Row> {
  title: string;
  show: (row: Row) => Children;
  isNumber?: boolean;
  /** The column's name in the URL, if the table can be sorted by it. */
  sort?: string;
}

/** The part of the URL after `#`. */
interface Place {
  path: string[];
  query: Record<string, string | undefined>;
}

/** Sends an action for a session. The result is null if it failed or the user gave up. */
type Act = <Result>(session: ListedSession, body: Record<string, string>, success?: string) => Promise<Result | null>;
