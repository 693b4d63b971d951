// Runs the taint harness as WebAssembly: `valgrind node taint.mjs ADD_ON MODULE ARGUMENT...`.
// Valgrind then follows the secrets through the machine code that the engine makes of it.
import { readFileSync } from "node:fs";

const [addOnPath, modulePath, ...words] = process.argv.slice(2);
const addOn = { exports: {} };
process.dlopen(addOn, addOnPath);

const line = [...Buffer.from(words.join(" "))];
const host = {
  next_character: () => line.shift() ?? 0,
  valgrind: (place) => addOn.exports(Buffer.from(exports.memory.buffer), place),
};
const module = new WebAssembly.Module(readFileSync(modulePath));
const { exports } = new WebAssembly.Instance(module, { host });
process.exitCode = exports.main();
