// Drives the dashboard of `fusebox ui` and of `fusebox serve` in Chromium.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { Client, Machine, SCREENS, cleanUp, inspect, open } from "./harness.js";

after(cleanUp);

const FILES = {
  "fusebox.toml": "[policy.budget]\nmax_usd_per_day = 3\nmax_usd_per_month = 60\n",
  "check.sh": "sh tests/refund.sh",
  "tests/refund.sh": "grep -q 'total - fee' src/orders.py || { echo 'AssertionError: refund is 30, expected 25'; exit 1; }\n",
  "src/orders.py": "def refund(total, fee):\n    return total\n",
  "notes.md": "My only copy.\n",
};

async function startDashboard(t, options) {
  const machine = new Machine(FILES);
  machine.run(["trust"]);
  const { words: [link, secret], service } = await machine.start(["ui", "--port", "0"], 2);
  return { machine, link, secret, service, page: await open(t, link, options) };
}

/** Runs an agent that makes no progress, until it is halted. */
function haltRun(machine) {
  const agent = "printf 'def refund(total, fee):\\n    return total + %s\\n' $FUSEBOX_ROUND > src/orders.py";
  machine.run(["run", "--goal", "Fix the refund test", "--check", "sh check.sh", "--", "sh", "-c", agent], { status: 3 });
}

async function enterSecret(page, secret) {
  await page.getByRole("textbox").fill(secret);
  await page.keyboard.press("Enter");
}

const region = (page, name) => page.getByRole("region", { name, exact: true });
const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();

for (const [screen, options] of Object.entries(SCREENS)) {
  test(`on a ${screen}, a person answers a waiting call, and stops and resumes a session`, async (t) => {
    const { machine, secret, page } = await startDashboard(t, options);
    await page.getByText("fusebox init").waitFor();
    await inspect(page, `empty-${screen}`);

    haltRun(machine);
    const worker = new Client(machine, "claude", "s1", "Add CSV export to the orders page");
    for (let day = 20; day >= 0; day--) worker.spend(day ? 0.2 + ((day * 7) % 11) / 10 : 2, day);
    worker.call("git status");
    const publisher = new Client(machine, "codex", "s2", "Release version 2.4.0");
    assert.match(publisher.call("npm publish"), /needs the user's approval/);
    await page.getByText("1 waiting · 1 halted · 1 running").waitFor();
    assert.match(await region(page, "Halted").innerText(), /no-progress.+Last error: AssertionError: refund is 30/s);
    assert.match(await region(page, "Spend").innerText(), /of \$3\.00.+of \$60\.00/s);
    await page.locator("[aria-disabled=false]").waitFor();
    await inspect(page, `overview-${screen}`);

    await press(page, "Approve once");
    await enterSecret(page, "wrong");
    await page.getByText("That was not accepted").waitFor();
    await inspect(page, `secret-${screen}`);
    assert.notEqual(publisher.call("npm publish"), "");
    await enterSecret(page, secret);
    await page.getByText("0 waiting").waitFor();
    assert.equal(publisher.call("npm publish"), "");
    assert.ok(!(await page.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie, location])")).includes(secret));

    publisher.call("terraform destroy");
    await press(page, "Refuse");
    await page.getByText("0 waiting").waitFor();
    assert.match(publisher.call("terraform destroy"), /The user has refused this/);

    const card = page.getByRole("article").filter({ hasText: "CSV export" });
    await press(card, "Stop");
    await page.getByText("2 halted").waitFor();
    assert.match(worker.call("ls"), /halted/);
    await press(card, "Resume");
    await page.getByText("1 halted").waitFor();
    assert.equal(worker.call("ls"), "");
  });

  test(`on a ${screen}, a halted run shows its error, its diffs and its checkpoints, and can be undone`, async (t) => {
    const { machine, secret, page } = await startDashboard(t, options);
    haltRun(machine);
    await region(page, "Halted").getByRole("link").click();
    await page.getByText("Halted in round 3").waitFor();
    await page.reload();
    assert.match(await page.locator(".verdict").innerText(), /Last error: AssertionError.+To restart from a clean context.+Goal: Fix the refund test/s);
    assert.deepEqual(await page.locator(".timeline ins").allInnerTexts(), [1, 2, 3].map((round) => `+    return total + ${round}`));
    assert.equal(await page.locator(".timeline .badge.halt").count(), 1);
    await inspect(page, `session-${screen}`);

    await region(page, "Checkpoints").getByRole("button", { name: "Undo to" }).last().click();
    await enterSecret(page, secret);
    await page.getByText("restore src/orders.py").waitFor();
    await page.getByText("What the agent has changed").click();
    await inspect(page, `undo-${screen}`);
    await press(page.getByRole("dialog"), "Undo");
    await page.getByText("The files were restored").waitFor();
    assert.equal(machine.read("src/orders.py"), FILES["src/orders.py"]);
  });
}

test("a question shows its whole call, and a double click answers only one", async (t) => {
  const { machine, secret, page } = await startDashboard(t);
  const client = new Client(machine, "codex", "s1", "Release it");
  for (const command of ["fly deploy", "npm publish && ./wipe-staging", "terraform destroy"]) client.call(command);
  await page.getByText("terraform destroy").first().waitFor();
  await page.getByText("npm publish && ./wipe-staging").waitFor();
  await press(page, "Approve");
  await enterSecret(page, secret);
  await page.getByText("fly deploy").first().waitFor({ state: "detached" });
  await page.locator("[aria-disabled=false]").waitFor();

  // The second click comes as soon as the next question has taken the place of the first.
  await page.evaluate(`new Promise((done) => {
    const click = () => document.querySelector(".question button").click();
    new MutationObserver((_, observer) => (observer.disconnect(), click(), done())).observe(document.querySelector("article"), { childList: true });
    click();
  })`);
  await page.locator("[aria-disabled=false]").waitFor();
  assert.notEqual(client.call("terraform destroy"), "");
});

test("a session shows that the original tests fail", async (t) => {
  const { machine, page } = await startDashboard(t);
  machine.write("fusebox.toml", "preset = 'standard'");
  machine.run(["run", "--goal", "Fix it", "--check", "sh check.sh", "--", "sh", "-c", "echo true > tests/refund.sh"], { status: 3 });
  await region(page, "Halted").getByRole("link").click();
  await page.locator(".timeline").getByText("The original tests fail").first().waitFor();
});

test("a session's page grows live, shows markup as text, and works by keyboard", async (t) => {
  const { machine, secret, service, page } = await startDashboard(t);
  const markup = "<img src=x onerror=alert(1)>";
  const client = new Client(machine, "codex", `a?b#c%${markup}`, markup);
  await region(page, "Running").waitFor();
  const tabTo = async (text) => {
    for (let presses = 0; (await page.evaluate("document.activeElement.textContent")) !== text; presses++) {
      assert.ok(presses < 30, `${text} cannot be reached`);
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press("Enter");
  };
  await tabTo(markup);
  await page.locator(".timeline").waitFor();
  for (const name of ["one", "two"]) {
    client.call(`./write ${name}`, () => machine.write("notes.md", `${name} ${markup}\n`));
    await page.locator("ins").getByText(`+${name} ${markup}`).waitFor();
  }
  assert.equal(await page.locator(".timeline .tool-call").count(), 2);
  client.call("npm publish");
  await page.getByText("Waiting for you").waitFor();
  await page.locator("[aria-disabled=false]").waitFor();
  await tabTo("Approve once");
  await page.getByRole("dialog").waitFor();
  await page.keyboard.type(`${secret}\n`);
  await page.locator(".timeline .approval").waitFor();
  assert.equal(await page.locator("img").count(), 0);

  service.kill();
  await page.getByText("This page is out of date").waitFor();
});

test("without the link, the page shows nothing until it gets the secret", async (t) => {
  const { machine, link, secret } = await startDashboard(t);
  new Client(machine, "codex", "s1", "A private prompt");
  const page = await open(t, new URL(link).origin);
  await page.getByText("Sign in").waitFor();
  assert.doesNotMatch(await page.locator("main").innerText(), /private/);
  await enterSecret(page, secret);
  await region(page, "Running").getByText("A private prompt").waitFor();
});

test("an operator approves a call in a server's dashboard", async (t) => {
  const [agent, operator] = ["agent-token-for-tests", "operator-token-for-tests"];
  const machine = new Machine({ "tokens.toml": `agents.ci = "${agent}"\noperators.on-call = "${operator}"` });
  const { words: [url] } = await machine.start(["serve", "--listen", "127.0.0.1:0", "--tokens", "tokens.toml"], 1);
  async function propose(id) {
    const body = JSON.stringify({ id, event: { kind: "tool-call", tool: "bash", input: { command: "npm publish" } } });
    const headers = { Authorization: `Bearer ${agent}`, "Content-Type": "application/json" };
    return (await (await fetch(`${url}/v1/sessions/job/events`, { method: "POST", headers, body })).json()).action;
  }
  assert.equal(await propose("1"), "ask");
  const page = await open(t, `${url}/ui`);
  await enterSecret(page, agent);
  await page.getByText("That was not accepted").waitFor();
  await enterSecret(page, operator);
  await press(page, "Approve once");
  await page.getByText("0 waiting").waitFor();
  assert.equal(await propose("2"), null);
  assert.match(machine.run(["log", "--action", "approve"]), /by on-call/);
});

for (const [screen, options] of Object.entries(SCREENS)) {
  test(`a server shows its machines, and an approver answers one of them, on a ${screen}`, async (t) => {
    const token = "administrator-token-for-tests";
    const server = new Machine({ "tokens.toml": `administrators.lead = "${token}"` });
    const { words: [url] } = await server.start(["serve", "--listen", "127.0.0.1:0", "--tokens", "tokens.toml"], 1);
    Object.assign(server.env, { FUSEBOX_SERVER: url, FUSEBOX_OPERATOR_TOKEN: token });
    server.run(["fleet", "enroll", "spare"]);
    const laptop = new Machine({
      "../token": server.run(["fleet", "enroll", "laptop-7", "--owner", "dev@example.com"]),
      "../machine.toml": `required = ["irreversible"]\npolicy.irreversible = {}\ncontrols.local_approvals = false\ncollection = { url = "${url}", token_file = "token", send_content = true }`,
    });
    laptop.env.FUSEBOX_MACHINE_CONFIG = `${laptop.home}/machine.toml`;
    laptop.run(["off", "--reason", "<b>a broken check</b>"]);
    laptop.run(["on"]);
    const client = new Client(laptop, "claude", "s1", "Publish the package");
    assert.match(client.call("npm publish"), /approvers are being asked/);

    const page = await open(t, `${url}/ui`, options);
    await enterSecret(page, token);
    await region(page, "Waiting for you").getByText("laptop-7").waitFor();
    await inspect(page, `fleet-${screen}`);
    await press(page, "Approve once");
    await page.getByText("0 waiting").waitFor();
    laptop.run(["sync"]);
    assert.equal(client.call("npm publish"), "");

    await page.getByRole("link", { name: "All machines" }).click();
    await page.getByRole("row").filter({ hasText: "laptop-7" }).getByText("<b>a broken check</b>").waitFor();
    await page.getByRole("row").filter({ hasText: "spare" }).getByText("Never").waitFor();
    await inspect(page, `machines-${screen}`);
  });
}
