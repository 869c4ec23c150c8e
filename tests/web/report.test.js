// Opens the HTML report in Chromium, offline.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";

import { Machine, SCREENS, cleanUp, inspect, open } from "./harness.js";

after(cleanUp);

const reads = (count) => Array.from({ length: count }, (_, number) => `cat file${number}`);

test("a timeline of 10,000 calls keeps few rows, and finds text that it does not display", async (t) => {
  const markup = `git push --force '</script><img src=x>' ${"--option ".repeat(40)}--the-last-option`;
  const page = await open(t, new Machine().replay({ long: [...reads(9999), markup] }, ["--policy", "irreversible"]));
  const rows = page.locator(".timeline li");
  await page.mouse.wheel(0, 150_000);
  await page.waitForFunction("scrollY > 100_000 && document.elementFromPoint(400, 300).closest('li')");
  assert.ok((await rows.count()) < 400);

  for (const hidden of ["--THE-last-option", "output-7777-end", "reversible alternative"]) {
    await page.getByLabel("Search").fill(hidden);
    await rows.getByText(hidden).first().waitFor();
    assert.match(await page.locator("output").innerText(), /^1 of 10,00\d events$/);
  }
  await page.getByLabel("Search").fill("");
  await page.getByLabel("Policy").selectOption("irreversible");
  await page.reload();
  await rows.locator("summary").click();
  await rows.getByText(markup, { exact: true }).waitFor();
  assert.deepEqual([await page.locator(".finding").count(), await page.locator("img").count()], [1, 0]);
});

const machine = new Machine({ "sessions/runaway.jsonl": readFileSync("docs/examples/runaway.jsonl") });
const overview = machine.replay(Object.fromEntries(Array.from({ length: 60 }, (_, number) => [`s${number}`, reads(1 + (number % 20))])));

for (const [screen, options] of Object.entries(SCREENS)) {
  test(`on a ${screen}, the overview can be sorted, and Back returns to the reader's place`, async (t) => {
    const page = await open(t, overview, options);
    const links = page.getByRole("region", { name: "Sessions" }).getByRole("link");
    assert.match(await page.locator("h1").innerText(), /^1 of 61 sessions/);
    await inspect(page, `replay-${screen}`);
    await page.getByRole("button", { name: "Calls", exact: true }).click();
    await page.getByRole("button", { name: "Calls", exact: true }).click();
    await page.locator("[aria-sort=ascending]").waitFor();
    assert.match(await links.last().innerText(), /runaway/);

    for (const goBack of [() => page.goBack(), () => page.getByText("All sessions").click()]) {
      await links.last().scrollIntoViewIfNeeded();
      const top = await page.evaluate("scrollY");
      await links.last().click();
      await page.getByText("Would have halted at call 9").waitFor();
      assert.match(await page.locator(".verdict").innerText(), /Last error: .+To restart from a clean context.+Goal: /s);
      await inspect(page, `report-${screen}`);
      await goBack();
      await page.locator("[aria-sort=ascending]").waitFor();
      assert.ok(top > 500);
      assert.equal(await page.evaluate("scrollY"), top);
    }
  });
}

test("the page follows the system's theme", async (t) => {
  const page = await open(t, overview, { colorScheme: "light" });
  const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
});
