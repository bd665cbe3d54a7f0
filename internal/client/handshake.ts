// Opens a session: launches a server, and finds the revision to speak with it.
//
// The client probes with `server/discover`. A modern response decides the
// revision. After any other response it sends `initialize`. It does so after a
// silence too, but then the probe stays open, since the server may only be slow.
// A failed opening leaves no process, and its error says all that it showed.

import type { Channel } from "../wire/channel.ts";
import type { ClientSettings } from "./api.ts";
import { type ClientSession, modernMeta } from "./session.ts";
import { discardChannel } from "../wire/closing.ts";
import { ConnectionClosedError, stderrOf } from "../wire/exit_status.ts";
import {
  McpCode,
  Meta,
  MODERN,
  type ServerDescription,
  toInfo,
} from "../mcp/protocol.ts";
import { asObject, type JsonObject } from "../wire/message.ts";
import { Code, RpcError } from "../wire/rpc.ts";
import {
  abortable,
  ignore,
  isTimeout,
  settlesWithin,
  timeoutError,
  withTimeout,
} from "../util/wait.ts";

/** How long a response that has come may wait for its newline. */
const NEWLINE_WAIT = 1000;
/** How long after the probe's result the response to `initialize` may come. */
const OFFER_WAIT = 1000;

/** How to get a new session, which has had no handshake yet. */
export interface Opener {
  open(): Channel | Promise<Channel>;
  start(channel: Channel): ClientSession;
}

/** A session that is ready. */
export interface Opened {
  session: ClientSession;
  /** False if the probe did harm: a wait, a relaunch, or a page of errors. */
  probesAgain: boolean;
}

interface Found extends Omit<Opened, "session"> {
  server: ServerDescription;
}

/** Launches a server and negotiates with it, with a probe if `probes`. */
export async function negotiate(
  opener: Opener,
  settings: ClientSettings,
  { signal, probes = settings.versions.modern }: {
    signal?: AbortSignal;
    probes?: boolean;
  },
): Promise<Opened> {
  const first = await openSession(opener, settings, signal);
  try {
    return await new Negotiation(first, settings).run(probes, signal);
  } catch (error) {
    // Some legacy servers exit, or stop responding, after the probe. They get
    // one more launch, without it.
    const isHarmed = error instanceof ConnectionClosedError ||
      (isTimeout(error) && !first.evidence.cause);
    if (!probes || !isHarmed || settings.versions.legacy.length === 0) {
      throw error;
    }
    const second = await openSession(opener, settings, signal).catch(() => {
      throw signal?.aborted ? signal.reason : error;
    });
    return await new Negotiation(second, settings).run(false, signal);
  }
}

async function openSession(
  { open, start }: Opener,
  { timeout, report }: ClientSettings,
  signal?: AbortSignal,
): Promise<ClientSession> {
  signal?.throwIfAborted();
  const opening = open();
  try {
    if (!("then" in opening)) return start(opening);
    return start(
      await withTimeout(abortable(opening, signal), "open", timeout),
    );
  } catch (error) {
    // A channel that opens too late is closed when it comes.
    if (!("then" in opening)) await discardChannel(opening, report);
    else opening.then((late) => discardChannel(late, report)).catch(ignore);
    throw error;
  }
}

/** The handshake with one process. */
class Negotiation {
  readonly #session: ClientSession;
  readonly #settings: ClientSettings;

  constructor(session: ClientSession, settings: ClientSettings) {
    this.#session = session;
    this.#settings = settings;
  }

  async run(probes: boolean, signal?: AbortSignal): Promise<Opened> {
    const session = this.#session;
    try {
      const finding = this.#findRevision(probes);
      const { server, probesAgain } = await abortable(finding, signal);
      session.begin(server);
      await abortable(this.#setLogLevel(server), signal);
      return { session, probesAgain };
    } catch (error) {
      const hadUnfinishedResponse = session.hasUnfinishedResponse;
      await session.close(new ConnectionClosedError("The client gave up"));
      if (isTimeout(error)) {
        session.evidence.explainTimeout(hadUnfinishedResponse);
      }
      if (error instanceof Error && error !== signal?.reason) {
        session.evidence.addTo(error, await stderrOf(session.connection));
      }
      throw error;
    }
  }

  async #findRevision(probes: boolean): Promise<Found> {
    const { versions: { legacy }, timeout, probeTimeout } = this.#settings;
    if (!probes) return found(await this.#initialize(legacy[0], true));
    // With no era to fall back on, there is nothing to race the probe against.
    const mayRace = legacy.length > 0;
    const probe = this.#discover(mayRace ? Infinity : timeout);
    if (mayRace && !await this.#endsWithin(probeTimeout, probe)) {
      return found(await this.#race(probe));
    }
    try {
      return found(await probe);
    } catch (error) {
      const wasCheap = error instanceof RpcError &&
        [Code.methodNotFound, McpCode.unsupportedVersion].some((code) =>
          code === error.code
        );
      const version = this.#fallback(error);
      return found(await this.#initialize(version, false), wasCheap);
    }
  }

  /** Whether the probe gets its response in time. Throws if it never can. */
  async #endsWithin(limit: number, probe: Promise<unknown>): Promise<boolean> {
    const session = this.#session;
    if (await settlesWithin(limit, probe)) return true;
    if (!session.hasUnfinishedResponse) return false;
    if (await settlesWithin(NEWLINE_WAIT, probe)) return true;
    throw timeoutError("server/discover", limit, "probeTimeout");
  }

  /** Sends `initialize` behind a probe that is still open. The first to succeed wins. */
  async #race(probe: Promise<ServerDescription>): Promise<ServerDescription> {
    const { versions: { legacy }, probeTimeout } = this.#settings;
    const offer = this.#offer(legacy[0]);
    await Promise.race([probe.catch(() => offer), offer]).catch(ignore);
    // Both responses may have come in one read. The probe's was the first.
    const modern = await resultWithin(0, probe);
    if (!modern) {
      return await offer.catch((error) =>
        this.#recover(error, legacy[0], true)
      );
    }

    // A server of both eras has accepted `initialize` too. Some keep to that.
    const accepted = await resultWithin(OFFER_WAIT, offer);
    if (!accepted) return modern;
    return await this.#discover(probeTimeout).catch((error) => {
      if (error instanceof ConnectionClosedError) throw error;
      return error instanceof RpcError ? accepted : modern;
    });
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
  #initialize(
    version: string,
    mayBeModern: boolean,
  ): Promise<ServerDescription> {
    return this.#offer(version)
      .catch((error) => this.#recover(error, version, mayBeModern));
  }

  /** Goes on after `initialize` with `version` has failed, or throws. */
  async #recover(
    error: unknown,
    version: string,
    mayBeModern: boolean,
  ): Promise<ServerDescription> {
    const { versions: { modern, legacy }, timeout, probeTimeout } =
      this.#settings;
    if (!(error instanceof RpcError)) throw error;
    // Some servers refuse a version with a list, and make no counter-offer.
    const listed = listedIn(error);
    const shared = legacy.find((each) =>
      each !== version && listed.includes(each)
    );
    if (shared) return await this.#offer(shared);

    const isVersionError = error.code === McpCode.unsupportedVersion;
    const failure = isVersionError ? this.#mismatch(error) : error;
    if (!modern || !(isVersionError || mayBeModern)) throw failure;
    // A modern server that was slow to start, or has not been probed.
    return await this.#discover(isVersionError ? timeout : probeTimeout)
      .catch((error) => {
        throw error instanceof ConnectionClosedError ? error : failure;
      });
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
    const told = theirs.length > 0
      ? `speaks ${theirs.join(", ")}`
      : `named none${detail}`;
    const problem = shared
      ? `the server names ${shared}, but does not accept it${detail}`
      : `this client speaks ${ours.join(", ")}, and the server ${told}`;
    return new Error(`Cannot agree on a protocol version: ${problem}`, {
      cause,
    });
  }
}

/** Returns nothing if `promise` rejects, or takes longer than `limit`. */
async function resultWithin<T>(
  limit: number,
  promise: Promise<T>,
): Promise<T | void> {
  if (await settlesWithin(limit, promise)) return await promise.catch(ignore);
}

/** A probe is worth repeating if it found the modern revision, or cost nothing. */
function found(server: ServerDescription, wasCheap = false): Found {
  return { server, probesAgain: wasCheap || server.protocolVersion === MODERN };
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

function listedIn(error: RpcError): string[] {
  return strings(asObject(error.data).supported);
}

function strings(list: unknown): string[] {
  if (!Array.isArray(list)) return [];
  return list.filter((item) => typeof item === "string");
}
