// Opens a session: launches a server, and finds the revision to speak with it.
//
// The client probes with `server/discover`. A modern response decides the
// revision. After any other response, or none, it sends `initialize`. A failed
// opening leaves no process, and its error says all that the server showed.

import type { Frame } from "../framing.ts";
import {
  ClientSession,
  type ClientSettings,
  modernMeta,
} from "./client_session.ts";
import {
  McpCode,
  Meta,
  MODERN,
  type ServerDescription,
  toInfo,
} from "./mcp.ts";
import { asObject, type JsonObject } from "./message.ts";
import { printable } from "./report.ts";
import { Code, RpcError } from "./rpc.ts";
import { abortable, ignore, withTimeout } from "./wait.ts";
import {
  type Channel,
  ConnectionClosedError,
  discardChannel,
  withStderr,
} from "./wire.ts";

export type OpenChannel = () => Channel | Promise<Channel>;

/** A session that is ready. */
export interface Opened {
  session: ClientSession;
  server: ServerDescription;
  /** False if the probe did harm: a wait, a relaunch, or a page of errors. */
  probesAgain: boolean;
}

/** Launches a server and negotiates with it, with a probe if `probes`. */
export async function openSession(
  open: OpenChannel,
  settings: ClientSettings,
  probes: boolean,
  signal?: AbortSignal,
): Promise<Opened> {
  const first = await Negotiation.start(open, settings, signal);
  try {
    return await first.run(probes, signal);
  } catch (error) {
    // Some legacy servers exit, or stop responding, after the probe. They get
    // one more launch, without it.
    const isHarmed = error instanceof ConnectionClosedError ||
      (isTimeout(error) && !first.cause);
    if (!probes || !isHarmed || settings.versions.legacy.length === 0) {
      throw error;
    }
    const second = await Negotiation.start(open, settings, signal).catch(() => {
      throw signal?.aborted ? signal.reason : error;
    });
    return await second.run(false, signal);
  }
}

/** How many lines that made no sense are quoted in an error. */
const QUOTED_LINES = 5;

/** The handshake with one process. */
class Negotiation {
  /** Why the server's responses were not understood, if that is known. */
  cause?: string;
  readonly #nonsense: string[] = [];
  readonly #settings: ClientSettings;
  readonly #session: ClientSession;

  static async start(
    open: OpenChannel,
    settings: ClientSettings,
    signal?: AbortSignal,
  ): Promise<Negotiation> {
    signal?.throwIfAborted();
    const { timeout, report } = settings;
    const opening = open();
    try {
      const channel = "then" in opening
        ? await withTimeout(abortable(opening, signal), "open", timeout)
        : opening;
      return new Negotiation(channel, settings);
    } catch (error) {
      // A channel that opens too late is closed when it comes.
      if (!("then" in opening)) await discardChannel(opening, report);
      else opening.then((late) => discardChannel(late, report)).catch(ignore);
      throw error;
    }
  }

  private constructor(channel: Channel, settings: ClientSettings) {
    this.#settings = settings;
    this.#session = new ClientSession(channel, settings, this.#note.bind(this));
  }

  async run(probes: boolean, signal?: AbortSignal): Promise<Opened> {
    const session = this.#session;
    try {
      const found = await abortable(this.#findRevision(probes), signal);
      session.begin(found.server);
      await abortable(this.#setLogLevel(found.server), signal);
      return { session, ...found };
    } catch (error) {
      await session.close(new ConnectionClosedError("The client gave up"));
      if (error instanceof Error && error !== signal?.reason) {
        await this.#addEvidence(error);
      }
      throw error;
    }
  }

  async #findRevision(probes: boolean): Promise<Omit<Opened, "session">> {
    const { versions: { legacy }, timeout, probeTimeout } = this.#settings;
    if (!probes) {
      const server = await this.#initialize(legacy[0], true);
      return { server, probesAgain: server.protocolVersion === MODERN };
    }
    try {
      // With no era to fall back on, there is no reason to give up early.
      const limit = legacy.length > 0 ? probeTimeout : timeout;
      return { server: await this.#discover(limit), probesAgain: true };
    } catch (error) {
      const server = await this.#initialize(
        this.#fallback(error),
        isTimeout(error),
      );
      const wasCheap = error instanceof RpcError &&
        [Code.methodNotFound, McpCode.unsupportedVersion].some((code) =>
          code === error.code
        );
      return {
        server,
        probesAgain: wasCheap || server.protocolVersion === MODERN,
      };
    }
  }

  /** The revision to offer after a failed probe. Throws if none may be. */
  #fallback(error: unknown): string {
    const { legacy } = this.#settings.versions;
    if (error instanceof ConnectionClosedError) throw error;
    if (!(error instanceof RpcError)) {
      if (legacy.length === 0) throw error;
      return legacy[0];
    }
    const { supported, requiredCapabilities } = asObject(error.data);
    if (error.code === McpCode.headerMismatch) throw error;
    if (error.code === McpCode.missingCapability && requiredCapabilities) {
      throw error;
    }
    // A server that lists its revisions is offered one of those, or none.
    const isListed = error.code === McpCode.unsupportedVersion &&
      Array.isArray(supported);
    const version = legacy.find((each) =>
      !isListed || supported.includes(each)
    );
    if (!version) throw this.#mismatch(error);
    return version;
  }

  async #discover(timeout: number): Promise<ServerDescription> {
    const params = { _meta: modernMeta(this.#settings) };
    const ask = (): Promise<JsonObject> =>
      this.#session.handshake("server/discover", params, timeout);
    const result = await ask().catch((error) => {
      // If it refuses the revision and lists it too, it gets a second chance.
      if (error instanceof RpcError && listedIn(error).includes(MODERN)) {
        return ask();
      }
      throw error;
    });
    const supported = result.supportedVersions;
    if (strings(supported).includes(MODERN)) {
      return describe(MODERN, asObject(result._meta)[Meta.serverInfo], result);
    }
    const message = `The result of "server/discover" does not list ${MODERN}`;
    throw new RpcError(McpCode.unsupportedVersion, message, { supported });
  }

  /** Opens a legacy session, unless the server proves modern after all. */
  async #initialize(
    version: string,
    mayBeModern: boolean,
  ): Promise<ServerDescription> {
    const { versions: { modern, legacy }, timeout, probeTimeout } =
      this.#settings;
    try {
      return await this.#offer(version);
    } catch (error) {
      if (!(error instanceof RpcError)) throw error;
      // Some servers refuse a version with a list, and make no counter-offer.
      const listed = listedIn(error);
      const shared = legacy.find((each) =>
        each !== version && listed.includes(each)
      );
      if (shared) return await this.#offer(shared);

      const isVersionError = error.code === McpCode.unsupportedVersion;
      const refusal = isVersionError ? this.#mismatch(error) : error;
      if (!modern || !(isVersionError || mayBeModern)) throw refusal;
      // A modern server that was slow to start, or has not been probed.
      return await this.#discover(isVersionError ? timeout : probeTimeout)
        .catch((error) => {
          throw error instanceof ConnectionClosedError ? error : refusal;
        });
    }
  }

  async #offer(protocolVersion: string): Promise<ServerDescription> {
    const { info: clientInfo, capabilities, timeout, versions } =
      this.#settings;
    const params = { protocolVersion, capabilities, clientInfo };
    const result = await this.#session.handshake("initialize", params, timeout);
    const chosen = strings([result.protocolVersion]);
    if (!versions.legacy.includes(chosen[0])) throw this.#mismatch(chosen);
    return describe(chosen[0], result.serverInfo, result);
  }

  /** A modern request names its log level. A legacy server is told once. */
  async #setLogLevel(
    { protocolVersion, capabilities }: ServerDescription,
  ): Promise<void> {
    const { logLevel: level, probeTimeout: timeout, report } = this.#settings;
    if (!level || protocolVersion === MODERN || !capabilities.logging) return;
    await this.#session.handshake("logging/setLevel", { level }, timeout).catch(
      (error) => {
        if (error instanceof ConnectionClosedError) throw error;
        report(error); // The session filters the logs too, so it can go on.
      },
    );
  }

  #mismatch(response: RpcError | string[]): Error {
    const { modern, legacy } = this.#settings.versions;
    const ours = [...(modern ? [MODERN] : []), ...legacy];
    const cause = response instanceof RpcError ? response : undefined;
    const theirs = response instanceof RpcError ? listedIn(response) : response;
    const detail = cause ? ` (${cause.message})` : "";
    const shared = ours.find((each) => theirs.includes(each));
    const found = theirs.length > 0
      ? `speaks ${theirs.join(", ")}`
      : `named none${detail}`;
    const problem = shared
      ? `the server names ${shared}, but does not accept it${detail}`
      : `this client speaks ${ours.join(", ")}, and the server ${found}`;
    return new Error(`Cannot agree on a protocol version: ${problem}`, {
      cause,
    });
  }

  #note(frame: Frame): void {
    if (this.#nonsense.length < QUOTED_LINES) {
      this.#nonsense.push(printable(frame.line.slice(0, 200)));
    }
    if (frame.ok && "result" in frame.message) {
      this.cause ??=
        "The server responded with the wrong id: it must echo the request's";
    } else if (/^\s+"jsonrpc"\s*:/.test(frame.line)) {
      this.cause ??=
        "The server seems to pretty-print its JSON: each message must be one line";
    }
  }

  /** Keeps the error's class and the start of its message, which callers test. */
  async #addEvidence(error: Error): Promise<void> {
    const hasStderr = error instanceof ConnectionClosedError;
    const stderr = hasStderr ? "" : (await this.#session.exit())?.stderr;
    const parts = [withStderr(error.message, stderr)];
    if (this.cause) parts.push(`${this.cause}.`);
    if (this.#nonsense.length > 0) {
      parts.push("Its stdout had lines that made no sense:", ...this.#nonsense);
    }
    const message = parts.join("\n");
    const stack = error.stack?.replace(error.message, () => message);
    for (const [key, value] of Object.entries({ message, stack })) {
      Object.defineProperty(error, key, {
        value,
        writable: true,
        configurable: true,
      });
    }
  }
}

function describe(
  protocolVersion: string,
  info: unknown,
  { capabilities, instructions }: JsonObject,
): ServerDescription {
  return {
    protocolVersion,
    info: toInfo(info),
    capabilities: { ...asObject(capabilities) } as Record<string, JsonObject>,
    instructions: typeof instructions === "string" ? instructions : undefined,
  };
}

function isTimeout(error: unknown): boolean {
  return error instanceof DOMException && error.name === "TimeoutError";
}

function listedIn(error: RpcError): string[] {
  return strings(asObject(error.data).supported);
}

function strings(list: unknown): string[] {
  if (!Array.isArray(list)) return [];
  return list.filter((item) => typeof item === "string");
}
