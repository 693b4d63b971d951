// Compiles the module into `dist`. It needs Rust with the target wasm32-unknown-unknown.
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, rmSync } from "node:fs";

// The versions are those of the workspace.
copyFileSync("../../Cargo.lock", "Cargo.lock");
const command = ["build", "--release", "--message-format=json-render-diagnostics"];
const output = execFileSync("cargo", command, { encoding: "utf8", stdio: [0, "pipe", 2] });
const files = output
  .trim()
  .split("\n")
  .flatMap((line) => JSON.parse(line).filenames ?? []);

rmSync("dist", { recursive: true, force: true });
mkdirSync("dist");
copyFileSync(
  files.find((file) => file.endsWith(".wasm")),
  "dist/koblitz.wasm",
);
for (const name of ["LICENSE-APACHE", "LICENSE-MIT"]) copyFileSync(`../../${name}`, `dist/${name}`);
