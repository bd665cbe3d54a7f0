// How a server answers a request, in the era that the request asks for.
//
// Modern `_meta` makes a request modern, and nothing earlier bears on it. Any
// other is legacy, once `initialize` has come. Handlers see no difference.

import {
  Code,
  type Implementation,
  isObject,
  type JsonObject,
  members,
  Meta,
  MODERN,
  RpcError,
  toInfo,
  type Versions,
} from "./_protocol.ts";
import {
  type Caller,
  createContext,
  type Handler,
  type Link,
  LOG_LEVELS,
} from "./_context.ts";
import { wasReceived } from "./_calls.ts";
import { checkInputRequired, needsInput, runRounds } from "./_input.ts";
import { toPayload } from "./_message.ts";
import type { Incoming } from "./_peer.ts";

/** What a server offers: its options, checked and with their defaults. */
export interface Service {
  info: Implementation;
  capabilities: JsonObject;
  instructions?: string;
  versions: Versions;
  handlers: Record<string, Handler>;
}

type Answer = JsonObject | Promise<JsonObject>;

/** The methods that the library answers itself. */
export const BUILT_IN = [
  "server/discover",
  "subscriptions/listen",
  "initialize",
  "ping",
  "resources/subscribe",
  "resources/unsubscribe",
];

/** The capability that each standard method stands behind. */
const CAPABILITY = new Map([
  ["tools/list", "tools"],
  ["tools/call", "tools"],
  ["prompts/list", "prompts"],
  ["prompts/get", "prompts"],
  ["resources/list", "resources"],
  ["resources/templates/list", "resources"],
  ["resources/read", "resources"],
  ["completion/complete", "completions"],
  ["logging/setLevel", "logging"],
]);

/** The results that must carry cache hints. */
const CACHEABLE = new Set([
  "server/discover",
  "tools/list",
  "prompts/list",
  "resources/list",
  "resources/templates/list",
  "resources/read",
]);

/** Changes are always offered, since `server.notify` can always send them. */
export function impliedCapabilities(methods: string[]): JsonObject {
  const features: Record<string, JsonObject> = {
    tools: { listChanged: true },
    prompts: { listChanged: true },
    resources: { listChanged: true, subscribe: true },
  };
  const names = methods.flatMap((method) => CAPABILITY.get(method) ?? []);
  return Object.fromEntries(names.map((name) => [name, features[name] ?? {}]));
}

export class Dispatcher {
  readonly #service: Service;
  readonly #link: Link;
  readonly #resultMeta: JsonObject;
  /** Set by `initialize`. */
  #legacyCaller?: Caller;

  constructor(service: Service, link: Link) {
    this.#service = service;
    this.#link = link;
    this.#resultMeta = { [Meta.serverInfo]: service.info };
  }

  answer(request: Incoming): Answer {
    const meta = members(request.params._meta);
    const isModern = meta[Meta.protocolVersion] !== undefined ||
      meta[Meta.clientCapabilities] !== undefined;
    return isModern && this.#service.versions.modern
      ? this.#answerModern(request, modernCaller(meta))
      : this.#answerLegacy(request);
  }

  /** Adds what every modern result must have. */
  stamp(method: string, result: JsonObject): JsonObject {
    const stamped = { ...result };
    stamped.resultType ??= "complete";
    stamped._meta = result._meta
      ? { ...this.#resultMeta, ...members(result._meta) }
      : this.#resultMeta;
    if (stamped.resultType === "complete") {
      if (!CACHEABLE.has(method)) return stamped;
      stamped.ttlMs = toTtl(result.ttlMs);
      stamped.cacheScope ??= "private";
    } else if (!needsInput(result) && !this.#service.capabilities.extensions) {
      throw new TypeError(`Cannot send resultType "${result.resultType}"`);
    }
    return stamped;
  }

  #answerModern(request: Incoming, caller: Caller): Answer {
    const { method } = request;
    if (method === "subscriptions/listen") {
      return this.#link.subscribers.listen(request);
    }
    if (method === "server/discover") {
      const { capabilities, instructions } = this.#service;
      const result = {
        supportedVersions: [MODERN],
        capabilities,
        instructions,
      };
      return this.stamp(method, result);
    }
    const handler = this.#find(method);
    const context = createContext(request, caller, this.#link);
    return settle(
      () => handler(request.params, context),
      (result) => this.stamp(method, check(method, result, caller)),
      modernError,
    );
  }

  #answerLegacy(request: Incoming): Answer {
    const { method, params, controller: { signal } } = request;
    const { modern, legacy } = this.#service.versions;
    const { subscribers, peer } = this.#link;
    if (method === "initialize") return this.#initialize(params);
    if (method === "ping" && legacy.length > 0) return {};
    if (method === "server/discover" && !modern) throw methodNotFound(method);
    const caller = this.#legacyCaller;
    if (!caller) throw noEra(this.#service.versions);
    if (
      method === "resources/subscribe" || method === "resources/unsubscribe"
    ) {
      return subscribers.changeLegacyUris(request);
    }

    const handler = this.#find(method);
    const context = createContext(request, caller, this.#link);
    const retry = async (params: JsonObject): Promise<JsonObject> =>
      check(method, await handler(params, context), caller);
    // A person may be asked, so there is no timeout.
    const ask = (method: string, params: JsonObject): Promise<JsonObject> => {
      // Only the legacy form of a URL elicitation has an id.
      if (params.mode === "url") params.elicitationId ??= crypto.randomUUID();
      return peer.calls.request(method, params, Infinity, { signal });
    };
    return settle(() => handler(params, context), (first) => {
      const result = check(method, first, caller);
      if (!needsInput(result)) return result;
      return runRounds(result, { method, params, signal, ask, retry });
    });
  }

  #initialize(params: JsonObject): JsonObject {
    const { info, capabilities, instructions, versions } = this.#service;
    const requested = params.protocolVersion;
    if (versions.legacy.length === 0) throw unsupportedVersion(requested);
    if (typeof requested !== "string") {
      throw invalidParams('"protocolVersion" must be a string');
    }
    const protocolVersion = versions.legacy.includes(requested)
      ? requested
      : versions.legacy[0];
    this.#legacyCaller = {
      protocolVersion,
      clientCapabilities: members(params.capabilities),
      clientInfo: toInfo(params.clientInfo),
    };
    this.#link.subscribers.addLegacyClient();
    return { protocolVersion, capabilities, serverInfo: info, instructions };
  }

  #find(method: string): Handler {
    const { handlers, capabilities } = this.#service;
    if (!Object.hasOwn(handlers, method)) throw methodNotFound(method);
    const name = CAPABILITY.get(method);
    if (name && !capabilities[name]) {
      throw methodNotFound(`${method} (the capabilities lack "${name}")`);
    }
    return handlers[method];
  }
}

/** Like a promise chain, but stays synchronous if `run` is. */
function settle(
  run: () => unknown,
  finish: (result: unknown) => Answer,
  translate: (error: unknown) => unknown = (error) => error,
): Answer {
  try {
    const result = run();
    if (typeof members(result).then !== "function") return finish(result);
    return Promise.resolve(result).then(finish, (error) => {
      throw translate(error);
    });
  } catch (error) {
    throw translate(error);
  }
}

function check(method: string, value: unknown, caller: Caller): JsonObject {
  const result = toPayload(value, "result");
  if (needsInput(result)) {
    checkInputRequired(method, result, caller.clientCapabilities);
  }
  return result;
}

function modernCaller(meta: JsonObject): Caller {
  const protocolVersion = meta[Meta.protocolVersion];
  const clientCapabilities = meta[Meta.clientCapabilities];
  const logLevel = meta[Meta.logLevel];
  if (typeof protocolVersion !== "string") {
    throw invalidParams(`_meta must have a string "${Meta.protocolVersion}"`);
  }
  if (protocolVersion !== MODERN) throw unsupportedVersion(protocolVersion);
  if (!isObject(clientCapabilities)) {
    throw invalidParams(
      `_meta must have an object "${Meta.clientCapabilities}"`,
    );
  }
  if (logLevel !== undefined && !LOG_LEVELS.includes(logLevel)) {
    throw invalidParams(
      `"${Meta.logLevel}" is none of ${LOG_LEVELS.join(", ")}`,
    );
  }
  const clientInfo = toInfo(meta[Meta.clientInfo]);
  return { protocolVersion, clientCapabilities, clientInfo };
}

/** The schema wants an integer, zero or more. */
function toTtl(value: unknown): number {
  const ttl = Math.min(Math.floor(Number(value)), Number.MAX_SAFE_INTEGER);
  return ttl > 0 ? ttl : 0;
}

/** The modern revision retires -32002, and reserves codes that it may use. */
function modernError(error: unknown): unknown {
  if (!(error instanceof RpcError) || wasReceived(error)) return error;
  const { code, message, data } = error;
  if (code === Code.legacyResourceNotFound) {
    return new RpcError(Code.invalidParams, message, data);
  }
  if (code >= Code.unsupportedVersion || code < -32099) return error;
  return new RangeError(`Cannot send reserved error code ${code}: ${message}`);
}

function noEra({ modern, legacy }: Versions): RpcError {
  const cures = [];
  if (legacy.length > 0) cures.push('send "initialize" first');
  if (modern) {
    cures.push(
      `put "${Meta.protocolVersion}": "${MODERN}" and ` +
        `"${Meta.clientCapabilities}" in params._meta`,
    );
  }
  return invalidParams(`no protocol version is known; ${cures.join(", or ")}`);
}

function unsupportedVersion(requested: unknown): RpcError {
  return new RpcError(
    Code.unsupportedVersion,
    `Unsupported protocol version: this server supports ${MODERN}, in _meta`,
    {
      supported: [MODERN],
      requested: typeof requested === "string" ? requested : "",
    },
  );
}

function methodNotFound(method: string): RpcError {
  return new RpcError(Code.methodNotFound, `Method not found: ${method}`);
}

function invalidParams(problem: string): RpcError {
  return new RpcError(Code.invalidParams, `Invalid params: ${problem}`);
}
