// The workloads that every contestant's client runs. Deno, Node and Bun all
// load this folder, so it is plain JavaScript.

import { readFileSync } from "node:fs";
import process from "node:process";
import { createInterface } from "node:readline";
import {
  imageData,
  largeText,
  nonAsciiText,
  sourceCode,
  toolList,
} from "./payloads.mjs";

/**
 * @typedef {object} Connection
 * @property {number} pid The server's process id.
 * @property {(params: object) => Promise<any>} callTool
 * @property {() => Promise<any>} listTools
 * @property {() => Promise<unknown>} close
 */

const SMALL = "x".repeat(100);

/** The command that starts a server, which the runner passes as arguments. */
export const serverCommand = {
  command: process.argv[2],
  args: process.argv.slice(3),
};

const echo = (connection, text) =>
  connection.callTool({ name: "echo", arguments: { text } });

function check(isRight) {
  if (!isRight) throw new Error("Wrong result");
}

/** The milliseconds of each of `count` calls. Checking a result is not timed. */
async function timeEach(count, call, isRight) {
  const times = [];
  while (times.length < count) {
    const start = performance.now();
    const result = await call();
    times.push(performance.now() - start);
    check(isRight(result));
  }
  return times;
}

const timeEchoes = (connection, text, count) =>
  timeEach(
    count,
    () => echo(connection, text),
    ({ content }) => content[0].text === text,
  );

const timeImages = (connection, count) =>
  timeEach(
    count,
    () => connection.callTool({ name: "image", arguments: {} }),
    ({ content }) => content[0].data === imageData(),
  );

// The SDK reorders the members of a tool, so their text cannot be compared.
const timeLists = (connection, count) =>
  timeEach(
    count,
    () => connection.listTools(),
    ({ tools }) =>
      toolList().every(({ description }, n) =>
        tools[n].description === description
      ),
  );

const mean = (values) => values.reduce((a, b) => a + b) / values.length;

/** Microseconds a call, with `width` calls always in flight. */
async function pipelined(connection, width, count) {
  let next = 0;
  const start = performance.now();
  await Promise.all(Array.from({ length: width }, async () => {
    while (next < count) {
      const text = String(next++).padEnd(100, "x"); // No two are alike.
      const { content } = await echo(connection, text);
      check(content[0].text === text);
    }
  }));
  return (performance.now() - start) * 1000 / count;
}

/** The median and the p99 in microseconds, of calls made one after another. */
async function sequential(connection, count) {
  const times = await timeEchoes(connection, SMALL, count);
  times.sort((a, b) => a - b);
  const quantile = (rank) => times[Math.floor(rank * count)] * 1000;
  return { time: quantile(0.5), p99: quantile(0.99) };
}

async function timeLaunch(open) {
  const start = performance.now();
  const connection = await open();
  await timeEchoes(connection, SMALL, 1);
  const time = performance.now() - start;
  await connection.close();
  return time;
}

function peakMebibytes(pid) {
  if (process.platform !== "linux") return undefined;
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  return Number(/VmHWM:\s*(\d+)/.exec(status)[1]) / 1024;
}

/**
 * Runs one turn of each workload that a line of stdin names, and prints its
 * figures as JSON.
 * @param {() => Promise<Connection>} open
 */
export async function measure(open) {
  const connection = await open();
  const meanOf = async (times) => ({ time: mean(await times) });
  const workloads = {
    connect: () => meanOf(timeEchoes(connection, SMALL, 1)),
    pipelined64: async () => ({
      time: await pipelined(connection, 64, 5000),
      memory: peakMebibytes(connection.pid),
    }),
    sequential: () => sequential(connection, 1000),
    pipelined1000: async () => ({
      time: await pipelined(connection, 1000, 5000),
    }),
    launch: async () => ({ time: await timeLaunch(open) }),
    text: () => meanOf(timeEchoes(connection, nonAsciiText(), 2)),
    source: () => meanOf(timeEchoes(connection, sourceCode(), 2)),
    image: () => meanOf(timeImages(connection, 2)),
    list: () => meanOf(timeLists(connection, 10)),
    large: () => meanOf(timeEchoes(connection, largeText(), 1)),
  };
  for await (const name of createInterface({ input: process.stdin })) {
    console.log(JSON.stringify(await workloads[name]()));
  }
  await connection.close();
}

/** Measures our client on a channel, which has its server's `pid`. */
export function measureOurs(connect, openChannel) {
  return measure(async () => {
    let channel;
    const client = await connect(() => channel = openChannel());
    return {
      pid: channel.pid,
      callTool: (params) => client.request("tools/call", params),
      listTools: () => client.request("tools/list"),
      close: () => client.close(),
    };
  });
}

/** Measures an SDK `Client` on its transport. */
export function measureClient(makeClient, makeTransport) {
  return measure(async () => {
    const client = makeClient({ name: "bench", version: "1.0.0" });
    const transport = makeTransport(serverCommand);
    await client.connect(transport);
    return {
      pid: transport.pid,
      callTool: (params) => client.callTool(params),
      // SDK 2.x has a cache of lists, which is not what this measures.
      listTools: () => client.listTools(undefined, { cacheMode: "bypass" }),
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
    const request = (method, params) =>
      new Promise((resolve) => {
        const id = ++lastId;
        waiting.set(id, resolve);
        transport.send({ jsonrpc: "2.0", id, method, params });
      });
    return {
      pid: transport.pid,
      callTool: (params) => request("tools/call", params),
      listTools: () => request("tools/list"),
      close: () => transport.close(),
    };
  });
}
