// The workloads that every contestant's client runs. The SDK's contestants also
// run on Node 20, so this folder is JavaScript wherever they share it.

import { readFileSync } from "node:fs";
import process from "node:process";
import { createInterface } from "node:readline";

/**
 * @typedef {object} Connection
 * @property {number} pid The server's process id.
 * @property {(text: string) => Promise<any>} echo Calls the tool.
 * @property {() => Promise<unknown>} close
 */

const SMALL = "x".repeat(100);
const LARGE = "x".repeat(8 * 1024 * 1024);

/** The command that starts a server, which the runner passes as arguments. */
export const serverCommand = {
  command: process.argv[2],
  args: process.argv.slice(3),
};

/** The params of a call. */
export const paramsFor = (text) => ({ name: "echo", arguments: { text } });

/** The value that the share `rank` of `values` is at or under. */
function quantile(values, rank) {
  const sorted = [...values].sort((a, b) => a - b);
  return sorted[Math.min(sorted.length - 1, Math.floor(rank * sorted.length))];
}

async function timeCall({ echo }, text) {
  const start = performance.now();
  const result = await echo(text);
  const time = performance.now() - start;
  if (result.content[0].text !== text) throw new Error("Wrong reply");
  return time;
}

/** Microseconds a call, with `width` calls always in flight. */
async function pipelined({ echo }, width, count) {
  let next = 0;
  const start = performance.now();
  await Promise.all(Array.from({ length: width }, async () => {
    while (next < count) {
      const text = String(next++).padEnd(100, "x"); // No two are alike.
      const result = await echo(text);
      if (result.content[0].text !== text) throw new Error("Wrong reply");
    }
  }));
  return (performance.now() - start) * 1000 / count;
}

/** Microseconds a call, one after another. */
async function sequential(connection, count) {
  const times = [];
  while (times.length < count) times.push(await timeCall(connection, SMALL));
  return {
    roundTrip: quantile(times, 0.5) * 1000,
    p99: quantile(times, 0.99) * 1000,
  };
}

async function timeLaunch(open) {
  const start = performance.now();
  const connection = await open();
  await timeCall(connection, SMALL);
  const time = performance.now() - start;
  await connection.close();
  return time;
}

function peakMebibytes(pid) {
  if (process.platform !== "linux") return null;
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  return Number(/VmHWM:\s*(\d+)/.exec(status)[1]) / 1024;
}

/**
 * Runs each workload that a line of stdin names, and prints its figures as JSON.
 * @param {() => Promise<Connection>} open
 */
export async function measure(open) {
  const connection = await open();
  const workloads = {
    pipelined64: async () => ({
      pipelined64: await pipelined(connection, 64, 10_000),
    }),
    memory: () => ({ memory: peakMebibytes(connection.pid) }),
    sequential: () => sequential(connection, 1000),
    pipelined1000: async () => ({
      pipelined1000: await pipelined(connection, 1000, 10_000),
    }),
    large: async () => ({ large: await timeCall(connection, LARGE) }),
    launch: async () => ({ launch: await timeLaunch(open) }),
  };
  for await (const name of createInterface({ input: process.stdin })) {
    console.log(JSON.stringify(await workloads[name]()));
  }
  await connection.close();
}

/** Measures an SDK `Client` on its transport. */
export function measureClient(makeClient, makeTransport) {
  return measure(async () => {
    const client = makeClient({ name: "bench", version: "1.0.0" });
    const transport = makeTransport(serverCommand);
    await client.connect(transport);
    return {
      pid: transport.pid,
      echo: (text) => client.callTool(paramsFor(text)),
      close: () => client.close(),
    };
  });
}

/** Measures a transport alone: no handshake, timeouts or payload checks. */
export function measureTransport(makeTransport) {
  return measure(async () => {
    const transport = makeTransport(serverCommand);
    const waiting = new Map();
    let lastId = 0;
    transport.onmessage = ({ id, result }) => {
      waiting.get(id)(result);
      waiting.delete(id);
    };
    await transport.start();
    const echo = (text) =>
      new Promise((resolve) => {
        const id = ++lastId;
        waiting.set(id, resolve);
        const params = paramsFor(text);
        transport.send({ jsonrpc: "2.0", id, method: "tools/call", params });
      });
    return { pid: transport.pid, echo, close: () => transport.close() };
  });
}
