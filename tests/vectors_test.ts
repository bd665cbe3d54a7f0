// Runs vectors/framing.jsonl on our framer, and its bad lines on both servers.

import { assert, assertEquals } from "@std/assert";
import { Buffer } from "node:buffer";
import { type Frame, MessageDecoder } from "../mod.ts";
import {
  encode,
  type Json,
  parseLines,
  path,
  processTest,
  script,
  serverInMemory,
  stdFlags,
  stdoutOf,
} from "./helpers.ts";

const vectors = () =>
  parseLines(Deno.readTextFileSync(path("tests/vectors/framing.jsonl")));

const bytesOf = ({ input, inputBase64 }: Json): Uint8Array =>
  input === undefined ? Buffer.from(inputBase64, "base64") : encode(input);

const errorFrame = (code: number, id: unknown) => ({
  error: id === undefined ? { code } : { code, id },
});
const responseAsFrame = ({ id, error }: Json) => errorFrame(error.code, id);

function asInVectors(frame: Frame) {
  if (frame.ok) return { message: frame.message };
  const { kind, id } = frame.error;
  const isJson = !["encoding", "header", "syntax"].includes(kind);
  return errorFrame(isJson ? -32600 : -32700, id);
}

/** The cases in which a server must respond to every line with an error. */
const badRequests = () =>
  vectors().filter(({ frames, input = "" }) =>
    frames.every(({ error }: Json) => error) &&
    !/"(result|error)"/.test(input)
  );

processTest("the vectors have the form that their README gives", () => {
  const cases = vectors();
  assertEquals(new Set(cases.map(({ name }) => name)).size, cases.length);
  for (const { name, level, input, inputBase64, ...rest } of cases) {
    assert(level === "spec" || level === "choice", name);
    assert((input === undefined) !== (inputBase64 === undefined), name);
    delete rest.maxMessageBytes;
    assertEquals(Object.keys(rest), ["frames"], name);
  }
});

processTest("the framer passes every vector, at any chunk size", () => {
  for (const vector of vectors()) {
    const { name, maxMessageBytes } = vector;
    const bytes = bytesOf(vector);
    for (const size of [1, 2, 3, 7, 64, 65536]) {
      const decoder = new MessageDecoder({ maxMessageBytes });
      const frames = [];
      for (let start = 0; start < bytes.length; start += size) {
        frames.push(...decoder.push(bytes.subarray(start, start + size)));
      }
      frames.push(...decoder.flush());
      assertEquals(
        { name, size, frames: frames.map(asInVectors) },
        { name, size, frames: vector.frames },
      );
    }
  }
});

processTest("our server sends the errors that the vectors give", async () => {
  // The server, unlike the framer, responds to a long id with its exact digits.
  for (
    const vector of badRequests().filter((v) => !/past 2\^53/.test(v.name))
  ) {
    const { name, maxMessageBytes, frames } = vector;
    await using peer = serverInMemory({ maxMessageBytes });
    const responses = peer.rest();
    await peer.write(bytesOf(vector));
    await peer.end();
    const found = (await responses).map(responseAsFrame);
    assertEquals({ name, frames: found }, { name, frames });
  }
});

processTest("the minimal server sends those at the level spec", async () => {
  const cases = badRequests().filter(({ level }) => level === "spec");
  assert(cases.length > 15);
  const stdout = await stdoutOf(
    script("examples/minimal_server.ts", [], stdFlags()),
    Buffer.concat(cases.map(bytesOf)),
  );
  assertEquals(
    parseLines(stdout).map(responseAsFrame),
    cases.flatMap(({ frames }) => frames),
  );
});
