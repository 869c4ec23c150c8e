// `fusebox policy build` runs this script. The componentize-js command cannot read a directory of
// WIT files, but its library accepts their text.

import { readFile, realpath, writeFile } from "node:fs/promises";
import { argv } from "node:process";
import { pathToFileURL } from "node:url";

const [command = "", sourcePath = "", output = ""] = argv.slice(2);
const { componentize } = await import(new URL("componentize.js", pathToFileURL(await realpath(command))).href);

const [policy, events] = await Promise.all(["policy", "events"].map((name) => readFile(new URL(`wit/${name}.wit`, import.meta.url), "utf8")));
const witWorld = `${policy}\n${events.replace(/^package .*;/m, "")}`;
const { component } = await componentize({ sourcePath, witWorld, worldName: "policy", disableFeatures: ["http", "fetch-event"] });
await writeFile(output, component);
