// Opens the HTML report in Chromium, offline.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, test } from "node:test";

import { chromium } from "playwright-core";

const home = mkdtempSync(`${tmpdir()}/fusebox-page-`);
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
after(async () => {
  await browser.close();
  rmSync(home, { recursive: true });
});

async function openReplayReport(paths, { commands = [], colorScheme } = {}) {
  const input = commands.map((command) => JSON.stringify({ kind: "tool-call", tool: "bash", input: { command } })).join("\n");
  execFileSync(process.env.FUSEBOX, ["replay", "--html", `${home}/page.html`, ...paths], { env: { HOME: home }, input, stdio: "pipe" });
  const page = await browser.newPage({ offline: true, colorScheme });
  page.on("pageerror", (error) => assert.fail(error));
  await page.goto(`file://${home}/page.html`);
  return page;
}

test("a filtered timeline of 10,000 events shows markup as text", async () => {
  const markup = "git push --force '</script><img src=x>'";
  const page = await openReplayReport(["-"], { commands: [...Array.from({ length: 9999 }, (_, n) => `cat ${n}`), markup] });
  await page.getByLabel("Policy").selectOption("irreversible");
  assert.match(await page.locator("output").innerText(), /^1 of 10,00\d events$/);
  assert.ok((await page.locator(".timeline").innerText()).includes(markup));
  assert.equal(await page.locator("img").count(), 0);
});

test("the overview links to a session in both color schemes", async () => {
  const backgrounds = new Set();
  for (const colorScheme of ["light", "dark"]) {
    const page = await openReplayReport(["docs/examples/runaway.jsonl", "docs/examples/events.jsonl"], { colorScheme });
    assert.match(await page.locator("h1").innerText(), /^1 of 2 sessions/);
    await page.getByRole("link", { name: "runaway" }).click();
    await page.getByText("Would have halted at call 9").waitFor();
    backgrounds.add((await page.screenshot({ clip: { x: 0, y: 0, width: 2, height: 2 } })).toString("hex"));
  }
  assert.equal(backgrounds.size, 2);
});
