// Runs a Rust test binary that was built for WebAssembly: `node test.mjs MODULE`.
// It has no output. A test that fails traps, and the stack trace names it.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

Error.stackTraceLimit = 30;
let runs = 0;
const host = { count_simd128_test: () => runs++ };
const module = new WebAssembly.Module(readFileSync(process.argv[2]));
assert.equal(new WebAssembly.Instance(module, { host }).exports.main(), 0);
assert.ok(runs > 0, "no test used simd128");
console.log(`the tests passed, and asked for simd128 ${runs} times`);
