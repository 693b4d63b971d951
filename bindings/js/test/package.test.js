// The packed tarball, installed outside the checkout, under Node and in headless Chromium.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { json } from "node:stream/consumers";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";

import { regtest } from "./support.js";

const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
const { CHROMIUM } = process.env;

const folder = mkdtempSync(`${tmpdir()}/koblitz-`);
after(() => rmSync(folder, { recursive: true, maxRetries: 5 }));
const run = (command, ...args) => execFileSync(command, args, { cwd: folder, encoding: "utf8" });

const [tarball] = JSON.parse(run("npm", "pack", "--ignore-scripts", "--json", PACKAGE));
writeFileSync(`${folder}/package.json`, '{ "type": "module" }');
run("npm", "install", "--offline", "--no-audit", `./${tarball.filename}`);

const { payments, ...chain } = regtest();
const expected = { simd128: payments, portable: payments };
const SCAN = `
  import { init, Wallet } from "koblitz";
  const { wallet: keys, rows: table } = ${JSON.stringify(chain)};
  const decode = (hex) => Uint8Array.from(hex.match(/../g), (pair) => parseInt(pair, 16));
  const encode = (bytes) => Array.from(bytes, (b) => b.toString(16).padStart(2, "0")).join("");
  await init();
  const [scanKey, spendKey] = [keys.scan_priv_key, keys.spend_pub_key].map(decode);
  const wallet = Wallet.fromKeys(scanKey, spendKey, { labels: keys.labels });
  const rows = table.map((row) => ({ tweak: decode(row.tweak), outputs: row.outputs.map(decode) }));
  const scan = (backend) =>
    wallet.scan(rows, { backend }).map((p) => encode(p.outputKey) + encode(p.privKeyTweak)).sort();
  const found = JSON.stringify({ simd128: scan("simd128"), portable: scan("portable") });`;

test("it is under 500 kB", (context) => {
  context.diagnostic(`${tarball.size} bytes`);
  assert.ok(tarball.size < 500_000);
});

test("Node finds the bundled chain's payments", () => {
  writeFileSync(`${folder}/scan.js`, `${SCAN} console.log(found);`);
  assert.deepEqual(JSON.parse(run(process.execPath, "scan.js")), expected);
});

test("the guide's samples run, and pass the type checker", () => {
  const guide = readFileSync(`${PACKAGE}../../docs/javascript.md`, "utf8");
  const samples = [...guide.matchAll(/```ts\n(.*?)```/gs)].map((match) => match[1]);
  assert.ok(samples.length > 0);
  writeFileSync(`${folder}/guide.ts`, samples.join(""));
  const options = ["--strict", "--module", "nodenext", "--target", "es2022"];
  run(`${PACKAGE}node_modules/.bin/tsc`, ...options, "guide.ts");
  assert.match(run(process.execPath, "guide.js"), /^paid to label 1\ntrue\n/);
});

const needsBrowser = { skip: !CHROMIUM && "set CHROMIUM to the browser", timeout: 120_000 };
test("Chromium finds the bundled chain's payments", needsBrowser, async () => {
  const page = `<!doctype html>
    <script>
      const report = (body) => fetch("/", { method: "POST", body });
      addEventListener("error", (event) => report(JSON.stringify(event.message ?? "no script")), true);
    </script>
    <script type="importmap">{ "imports": { "koblitz": "/index.js" } }</script>
    <script type="module">${SCAN} report(found);</script>`;
  const server = createServer(async (request, response) => {
    const file = `${folder}/node_modules/koblitz/dist${request.url}`;
    if (request.method === "POST") server.emit("report", await json(request));
    if (request.url === "/") response.setHeader("content-type", "text/html").end(page);
    else if (!existsSync(file)) response.writeHead(404).end();
    else response.setHeader("content-type", "text/javascript").end(readFileSync(file));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const flags = [
    ...["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"],
    ...["--disable-background-networking", "--disable-component-update", "--no-proxy-server"],
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    `--user-data-dir=${folder}/profile`,
    ...(process.getuid?.() === 0 ? ["--no-sandbox"] : []),
  ];
  const url = `http://127.0.0.1:${server.address().port}/`;
  const browser = spawn(CHROMIUM, [...flags, url], { stdio: "ignore", timeout: 100_000 });
  const exited = once(browser, "exit");
  try {
    const [found] = await Promise.race([once(server, "report"), exited]);
    assert.deepEqual(found, expected);
  } finally {
    browser.kill();
    server.close().closeAllConnections();
    await exited;
  }
});
