import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { test } from "node:test";

import chinese from "../src/zh.js";

const SOURCE = new URL("../src/", import.meta.url);

const placeholders = (text) => new Set(text.match(/\{\w+\}/g));

test("every text is translated, with the same placeholders, and no other is", () => {
  const files = readdirSync(SOURCE, { recursive: true }).filter((file) => file.endsWith(".js"));
  const calls = files.flatMap((file) => [
    ...readFileSync(new URL(file, SOURCE), "utf8").matchAll(/\bt\(\s*(".*?")[,)\s]/g),
  ]);
  assert.deepEqual(new Set(Object.keys(chinese)), new Set(calls.map(([, literal]) => JSON.parse(literal))));
  for (const [english, text] of Object.entries(chinese))
    assert.deepEqual(placeholders(text), placeholders(english), english);
});
