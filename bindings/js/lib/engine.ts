/** Loads the WebAssembly module, and passes byte strings to it and back. */

/** Input that koblitz refuses. The message says why, and never holds a secret. */
export class KoblitzError extends Error {
  override name = "KoblitzError";
}

/** The file `koblitz.wasm`: its address, its bytes, or the compiled module. */
export type Source = URL | string | BufferSource | WebAssembly.Module;

interface Engine {
  memory: WebAssembly.Memory;
  stackSize: number;
  functions: WebAssembly.Exports;
}

let engine: Engine | undefined;
let starting: Promise<void> | undefined;
/** A trap leaves the module's heap and stack in no known state, so no call may follow it. */
let stopped: KoblitzError | undefined;

/** The call in progress. The module calls back only into `host`, so calls never nest. */
const current = {
  args: [] as readonly Uint8Array[],
  next: 0,
  results: [] as Uint8Array[],
  failure: undefined as string | undefined,
};

function view(start: number, length: number): Uint8Array {
  // Addresses past 2 GiB arrive as negative numbers.
  return new Uint8Array((engine as Engine).memory.buffer, start >>> 0, length >>> 0);
}

const host = {
  peek: (): number => (current.args[current.next] as Uint8Array).length,
  read(start: number): void {
    const bytes = current.args[current.next++] as Uint8Array;
    view(start, bytes.length).set(bytes);
  },
  write(start: number, length: number): void {
    current.results.push(view(start, length).slice());
  },
  now: (): number => performance.now(),
  fail(start: number, length: number): void {
    current.failure = new TextDecoder().decode(view(start, length));
  },
};

async function download(url: URL | string): Promise<ArrayBuffer> {
  const response = await fetch(url);
  if (!response.ok) throw new KoblitzError(`cannot fetch ${url}: HTTP ${response.status}`);
  return response.arrayBuffer();
}

async function compile(source: Source): Promise<WebAssembly.Module> {
  if (source instanceof WebAssembly.Module) return source;
  const file =
    typeof source === "string" || source instanceof URL ? await download(source) : source;
  return WebAssembly.compile(file).catch((cause: unknown) => {
    const reasons = "the file is not koblitz.wasm, or WebAssembly with SIMD is not allowed here";
    throw new KoblitzError(`${reasons} (${cause})`, { cause });
  });
}

async function instantiate(source: () => Promise<Source>): Promise<void> {
  const { exports } = await WebAssembly.instantiate(await compile(await source()), { host });
  const stackSize: number = (exports.__stack_high as WebAssembly.Global).value;
  engine = { memory: exports.memory as WebAssembly.Memory, stackSize, functions: exports };
  call("start", []);
}

/** Starts the module once. After a failure, the next call tries again. */
export function start(source: () => Promise<Source>): Promise<void> {
  starting ??= instantiate(source).catch((error: unknown) => {
    starting = undefined;
    throw error;
  });
  return starting;
}

export function isRunning(): boolean {
  return engine !== undefined && !stopped;
}

/** Runs one of the module's functions. `Results` is what the function of that name gives. */
export function call<Results extends Uint8Array[] = [Uint8Array]>(
  name: string,
  args: readonly Uint8Array[],
): Results {
  if (!engine) throw new KoblitzError("koblitz has not started: await init() first");
  if (stopped) throw stopped;
  Object.assign(current, { args, next: 0 });
  try {
    (engine.functions[name] as () => void)();
    if (current.failure !== undefined) throw new KoblitzError(current.failure);
    return current.results as Results;
  } catch (cause) {
    if (cause instanceof KoblitzError) throw cause;
    // No destructor will run any more, so wipe all wallets and keys now.
    new Uint8Array(engine.memory.buffer).fill(0);
    stopped = new KoblitzError("koblitz has stopped, most likely out of memory", { cause });
    throw stopped;
  } finally {
    view(0, engine.stackSize).fill(0);
    Object.assign(current, { args: [], results: [], failure: undefined });
  }
}
