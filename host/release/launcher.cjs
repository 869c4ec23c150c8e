#!/usr/bin/env node
// Runs the binary from the package for this platform. Hooks run a copy of it directly.
const { spawn } = require("node:child_process");
const { constants } = require("node:os");

function findBinary() {
  const name = `fusebox-${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${name}/fusebox`);
  } catch {
    console.error(
      `error: the package ${name} is not installed. Either Fusebox has no build for this platform, ` +
        "or optional dependencies were left out.",
    );
    process.exit(1);
  }
}

const child = spawn(findBinary(), process.argv.slice(2), { stdio: "inherit" });
// The binary decides when to exit, because `fusebox run` first ends its agent.
process.on("SIGTERM", () => child.kill("SIGTERM"));
process.on("SIGHUP", () => child.kill("SIGHUP"));
// A terminal sends this signal to the binary too.
process.on("SIGINT", () => {});
child.on("error", (error) => {
  console.error(`error: cannot start Fusebox: ${error.message}`);
  process.exit(1);
});
child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
