// Our client and our server on channels in memory.

import {
  type Channel,
  connect,
  type ConnectOptions,
  serve,
  type ServeOptions,
} from "../../mod.ts";
import {
  encode,
  info,
  type Json,
  LEGACY,
  linesOf,
  MODERN,
} from "./messages.ts";

/** The two ends of a channel in memory. */
export function channelPair(): [Channel, Channel] {
  const [a, b] = [0, 1].map(() =>
    new TransformStream<Uint8Array, Uint8Array>()
  );
  return [
    { readable: a.readable, writable: b.writable },
    { readable: b.readable, writable: a.writable },
  ];
}

/** The far end of a channel, played by the test. It reads only when asked. */
export function rawPeer({ readable, writable }: Channel) {
  const writer = writable.getWriter();
  const reader = linesOf(readable).getReader();
  const write = (data: string | Uint8Array) =>
    writer.write(typeof data === "string" ? encode(data) : data);
  async function next(): Promise<Json> {
    const { value } = await reader.read();
    return value === undefined ? undefined : JSON.parse(value);
  }
  return {
    write,
    next,
    send: (message: Json) =>
      write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`),
    ask: (data: string | Uint8Array) => write(data).then(next),
    end: () => writer.close().catch(() => {}),
    stopReading: () => reader.cancel(),
    async rest() {
      const messages = [];
      for (let message; (message = await next());) messages.push(message);
      return messages;
    },
  };
}

/** Our server in memory, with the test as its client. */
export function serverInMemory(options: Partial<ServeOptions>) {
  const [near, channel] = channelPair();
  const errors: Error[] = [];
  const onError = (error: Error) => errors.push(error);
  const server = serve({ info, handlers: {}, channel, onError, ...options });
  const peer = rawPeer(near);
  return {
    ...peer,
    server,
    errors,
    async initialize(capabilities = {}, protocolVersion = LEGACY) {
      const params = { protocolVersion, capabilities, clientInfo: info };
      await peer.send({ id: "init", method: "initialize", params });
      const response = await peer.next();
      await peer.send({ method: "notifications/initialized" });
      return response;
    },
    async [Symbol.asyncDispose]() {
      await Promise.all([peer.end(), peer.rest(), server.closed]);
    },
  };
}

/** Our client in memory, connected, with the test as its server. */
export async function clientInMemory(
  version: string,
  options: ConnectOptions = {},
) {
  const [near, channel] = channelPair();
  const errors: Error[] = [];
  const peer = rawPeer(near);
  const connecting = connect(() => channel, {
    versions: [version],
    restart: false,
    onError: (error) => errors.push(error),
    ...options,
  });
  const { id } = await peer.next();
  const result = {
    supportedVersions: [version],
    protocolVersion: version,
    capabilities: {},
  };
  await peer.send({ id, result });
  if (version !== MODERN) await peer.next();
  const client = await connecting;
  return {
    ...peer,
    client,
    errors,
    async [Symbol.asyncDispose]() {
      await Promise.all([client.close(), peer.rest()]);
    },
  };
}

/** Our client and our server, joined in memory. */
export async function clientAndServer(
  version: string,
  serverOptions: Partial<ServeOptions>,
  clientOptions: ConnectOptions = {},
) {
  const [near, channel] = channelPair();
  const errors: Error[] = [];
  const wire: { direction: string; message: Json }[] = [];
  const onError = (error: Error) => errors.push(error);
  const server = serve({
    info,
    handlers: {},
    channel,
    onError,
    ...serverOptions,
  });
  const client = await connect(() => near, {
    versions: [version],
    restart: false,
    onError,
    tap: (direction, line) =>
      wire.push({ direction, message: JSON.parse(line) }),
    ...clientOptions,
  });
  return {
    client,
    server,
    errors,
    wire,
    async [Symbol.asyncDispose]() {
      await Promise.all([client.close(), server.closed]);
    },
  };
}
