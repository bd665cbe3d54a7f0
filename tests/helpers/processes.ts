// Lists processes and reads their memory, by asking the system directly.
//
// The macOS part follows Apple's <libproc.h>, and has never been run.

import { assert } from "@std/assert";
import { MIB } from "./messages.ts";

interface Process {
  pid: number;
  parent: number;
  name: string;
}

interface System {
  /** Every process that is not a zombie. */
  list(): Process[];
  /** In bytes. */
  peakMemory(pid: number): number;
}

const linux: System = {
  list() {
    const found = [];
    for (const { name: pid } of Deno.readDirSync("/proc")) {
      if (!/^\d+$/.test(pid)) continue;
      let stat;
      try {
        stat = Deno.readTextFileSync(`/proc/${pid}/stat`);
      } catch {
        continue; // It has exited since the folder was read.
      }
      const [, name, state, parent] = /\((.*)\) (\S) (\d+)/s.exec(stat)!;
      if (state === "Z" || state === "X") continue;
      found.push({ pid: Number(pid), parent: Number(parent), name });
    }
    return found;
  },
  peakMemory(pid) {
    const status = Deno.readTextFileSync(`/proc/${pid}/status`);
    return Number(/VmHWM:\s*(\d+)/.exec(status)![1]) * 1024;
  },
};

/** Opens a system library until the end of a `using` block. */
function load<const S extends Deno.ForeignLibraryInterface>(
  name: string,
  symbols: S,
) {
  const library = Deno.dlopen(name, symbols);
  return { call: library.symbols, [Symbol.dispose]: () => library.close() };
}

/** The text in a C structure, up to its first NUL. */
const textOf = (bytes: ArrayBuffer, encoding: string) =>
  new TextDecoder(encoding).decode(bytes).split("\0")[0];

const libproc = () =>
  load("libSystem.B.dylib", {
    proc_listallpids: { parameters: ["buffer", "i32"], result: "i32" },
    proc_pidinfo: {
      parameters: ["i32", "i32", "u64", "buffer", "i32"],
      result: "i32",
    },
  });
const PROC_PIDTASKINFO = 4;
const PROC_PIDT_SHORTBSDINFO = 13;

const macos: System = {
  list() {
    using system = libproc();
    const pids = new Int32Array(100_000);
    const count = system.call.proc_listallpids(pids, pids.byteLength);
    return [...pids.subarray(0, count)].flatMap((pid) => {
      const info = new Uint32Array(16); // struct proc_bsdshortinfo
      // This fails for a zombie.
      const size = system.call
        .proc_pidinfo(pid, PROC_PIDT_SHORTBSDINFO, 0n, info, info.byteLength);
      if (size <= 0) return [];
      const name = textOf(info.buffer.slice(16, 32), "utf-8");
      return [{ pid, parent: info[1], name }];
    });
  },
  peakMemory(pid) {
    using system = libproc();
    const info = new BigUint64Array(12); // struct proc_taskinfo
    const size = system.call
      .proc_pidinfo(pid, PROC_PIDTASKINFO, 0n, info, info.byteLength);
    if (size <= 0) throw new Error(`Cannot read the memory of process ${pid}`);
    return Number(info[1]); // What is resident now: the structure has no peak.
  },
};

const kernel32 = () =>
  load("kernel32.dll", {
    CreateToolhelp32Snapshot: { parameters: ["u32", "u32"], result: "pointer" },
    Process32FirstW: { parameters: ["pointer", "buffer"], result: "i32" },
    Process32NextW: { parameters: ["pointer", "buffer"], result: "i32" },
    OpenProcess: { parameters: ["u32", "i32", "u32"], result: "pointer" },
    K32GetProcessMemoryInfo: {
      parameters: ["pointer", "buffer", "u32"],
      result: "i32",
    },
    CloseHandle: { parameters: ["pointer"], result: "i32" },
  });
const TH32CS_SNAPPROCESS = 0x2;
const PROCESS_QUERY_LIMITED_INFORMATION = 0x1000;

const windows: System = {
  list() {
    using system = kernel32();
    const snapshot = system.call.CreateToolhelp32Snapshot(
      TH32CS_SNAPPROCESS,
      0,
    );
    const entry = new Uint32Array(142); // PROCESSENTRY32W
    entry[0] = entry.byteLength;
    const found = [];
    let more = system.call.Process32FirstW(snapshot, entry);
    if (!more) throw new Error("Cannot list the processes");
    while (more) {
      const name = textOf(entry.buffer.slice(44), "utf-16le");
      found.push({ pid: entry[2], parent: entry[8], name });
      more = system.call.Process32NextW(snapshot, entry);
    }
    system.call.CloseHandle(snapshot);
    // Windows starts and ends a console's host process by itself.
    return found.filter(({ name }) => name !== "conhost.exe");
  },
  peakMemory(pid) {
    using system = kernel32();
    const handle = system.call
      .OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, pid);
    const counters = new BigUint64Array(9); // PROCESS_MEMORY_COUNTERS
    const succeeded = system.call
      .K32GetProcessMemoryInfo(handle, counters, counters.byteLength);
    system.call.CloseHandle(handle);
    if (!succeeded) throw new Error(`Cannot read the memory of process ${pid}`);
    return Number(counters[1]); // PeakWorkingSetSize
  },
};

const { os } = Deno.build;
const current = os === "windows" ? windows : os === "darwin" ? macos : linux;

/** Every process that is not a zombie. */
export const processes = current.list;

/** The most bytes that a process has held, or on macOS what it holds now. */
export const peakMemory = current.peakMemory;

/**
 * Asserts that a Deno process has stayed under `limit` MiB. Under Wine all of
 * deno.exe is resident from the start, so on Windows its size is not counted.
 */
export function assertPeakMemoryUnder(limit: number, pid: number) {
  const program = os === "windows" ? Deno.statSync(Deno.execPath()).size : 0;
  const peak = (peakMemory(pid) - program) / MIB;
  assert(peak < limit, `The peak was ${peak} MiB, over ${limit} MiB`);
}

export const isAlive = (pid: number) =>
  processes().some((each) => each.pid === pid);

export const childrenOf = (pid: number) =>
  processes().filter(({ parent }) => parent === pid);
