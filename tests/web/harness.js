// Runs the real binary in a throwaway home, and opens its pages in Chromium.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { appendFileSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname } from "node:path";
import { createInterface } from "node:readline";

import { chromium } from "playwright-core";

export const SCREENS = {
  desktop: { viewport: { width: 1280, height: 900 }, colorScheme: "light" },
  phone: { viewport: { width: 390, height: 844 }, colorScheme: "dark", isMobile: true, hasTouch: true },
};

const root = realpathSync(mkdtempSync(`${tmpdir()}/fusebox-page-`));
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
const services = [];

export async function cleanUp() {
  await browser.close();
  for (const service of services) service.kill();
  rmSync(root, { recursive: true, maxRetries: 5 });
}

export class Machine {
  home = mkdtempSync(`${root}/home-`);
  project = `${this.home}/shop`;
  // The machines share their compiled policies.
  env = { HOME: this.home, XDG_CACHE_HOME: `${root}/cache`, PATH: "/usr/bin:/bin" };

  constructor(files = {}) {
    mkdirSync(this.project);
    for (const [path, text] of Object.entries(files)) this.write(path, text);
  }

  write(path, text) {
    mkdirSync(dirname(`${this.project}/${path}`), { recursive: true });
    writeFileSync(`${this.project}/${path}`, text);
  }

  read = (path) => readFileSync(`${this.project}/${path}`, "utf8");

  run(args, { input = "", status = 0 } = {}) {
    const done = spawnSync(process.env.FUSEBOX, args, { env: this.env, cwd: this.project, input, encoding: "utf8", maxBuffer: Infinity });
    assert.equal(done.status, status, done.stdout + done.stderr);
    return done.stdout;
  }

  /** Starts a command that keeps running, and returns the last word of each of its first lines. */
  async start(args, lineCount) {
    const service = spawn(process.env.FUSEBOX, args, { env: this.env, cwd: this.project, stdio: ["ignore", "pipe", "inherit"] });
    services.push(service);
    const words = [];
    for await (const line of createInterface({ input: service.stdout })) {
      if (words.push(line.split(" ").at(-1)) === lineCount) break;
    }
    return { words, service };
  }

  /** Writes a report for sessions that consist of these commands, and returns its URL. */
  replay(sessions, options = []) {
    for (const [name, commands] of Object.entries(sessions)) {
      const call = (command, id) => [
        { kind: "tool-call", id: String(id), tool: "bash", input: { command } },
        { kind: "tool-result", id: String(id), outcome: "succeeded", output: `first line\noutput-${id}-end\nlast line` },
      ];
      this.write(`sessions/${name}.jsonl`, commands.flatMap(call).map((event) => JSON.stringify(event)).join("\n"));
    }
    this.run(["replay", "--html", "page.html", ...options, "sessions"]);
    return `file://${this.project}/page.html`;
  }
}

/** Plays an agent's client. */
export class Client {
  calls = 0;

  constructor(machine, agent, session, prompt) {
    Object.assign(this, { machine, agent, session, transcript: `${machine.home}/${session}.jsonl` });
    this.hook("UserPromptSubmit", { prompt });
  }

  hook(event, fields) {
    const payload = { session_id: this.session, transcript_path: this.transcript, cwd: this.machine.project, hook_event_name: event, ...fields };
    return this.machine.run(["hook", this.agent], { input: JSON.stringify(payload) });
  }

  /** Reports a reply of the model that costs this much, some days ago. */
  spend(usd, daysAgo = 0) {
    const message = { id: `m${this.calls++}`, model: "claude-opus-4-7", usage: { input_tokens: 20_000, output_tokens: Math.round((usd - 0.1) * 40_000) } };
    appendFileSync(this.transcript, `${JSON.stringify({ type: "assistant", timestamp: new Date(Date.now() - daysAgo * 86_400_000), message })}\n`);
  }

  /** Returns the hook's reply, which is empty if the call may run. In that case, `work` runs. */
  call(command, work = () => {}) {
    const call = { tool_name: "Bash", tool_input: { command }, tool_use_id: `c${this.calls++}` };
    const reply = this.hook("PreToolUse", call);
    if (reply.includes("permissionDecision")) return reply;
    work();
    this.hook("PostToolUse", { ...call, tool_response: { stdout: `done ${this.calls}` } });
    return "";
  }
}

/** Opens a page, and fails the test if the page has an error or requests anything from elsewhere. */
export async function open(test, url, options = {}) {
  const context = await browser.newContext({ ...options, offline: url.startsWith("file:") });
  const page = await context.newPage();
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("console", (message) => message.text().includes("Content Security Policy") && problems.push(message.text()));
  page.on("request", (request) => new URL(request.url()).host !== new URL(url).host && problems.push(request.url()));
  test.after(async () => {
    await context.close();
    assert.deepEqual(problems, []);
  });
  await page.goto(url);
  return page;
}

/** Checks that nothing sticks out of the window, and saves a picture if that is wanted. */
export async function inspect(page, name) {
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), page.viewportSize().width);
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png`, fullPage: true });
}
