// The types of the data that `mod.rs` embeds in the page.

type Action = "steer" | "ask" | "deny" | "halt";

interface Finding {
  policy: string;
  rule: string;
  action: Action;
  message: string;
  remedy: string;
}

interface TimelineEntry {
  kind: string;
  call: number;
  time?: number;
  text: string;
  failed?: boolean;
  spend?: { tokens: number; usd: number | null; context: number | null };
  findings?: Finding[];
  shadow?: Finding[];
  notices?: { policy: string; rule: string; message: string; shadow?: boolean }[];
}

interface SessionReport {
  goal: string | null;
  outcome: "open" | "halted" | "passed";
  halt: Finding[];
  round: number;
  last_error: string | null;
  rounds: { round: number; files: string[]; passed: boolean | null; error: string | null; cost_usd: number | null }[];
  last_actions: {
    what: string;
    edit: { before: string; after: string } | null;
    outcome: string | null;
    exit_code: number | null;
  }[];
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
  cost_is_estimate: boolean;
  name: string;
  agent: string;
  after_halt: Usage | null;
  report: SessionReport | null;
  unverified: string | null;
  timeline: TimelineEntry[];
}

type Content = Node | string | null;
