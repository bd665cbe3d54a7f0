// How a client learns its server's era and version.
//
// It probes with `server/discover`. A result means modern, and so does a
// version error that lists a modern version. After anything else, or silence,
// it sends `initialize`, and that answer decides.

import {
  Code,
  ConnectionClosedError,
  type Implementation,
  type JsonObject,
  members,
  Meta,
  MODERN,
  RpcError,
  toInfo,
  type Versions,
} from "./_protocol.ts";
import type { Peer } from "./_peer.ts";

/** What a server said about itself. */
export interface ServerDescription {
  /** The revision in use, such as `2026-07-28`. */
  readonly protocolVersion: string;
  /** Its name and version, which a modern server may withhold. */
  readonly info?: Implementation;
  /** What it can do. */
  readonly capabilities: Record<string, JsonObject | undefined>;
  /** How to use it, written for a model. */
  readonly instructions?: string;
}

/** What a client brings to the negotiation. */
export interface Offer {
  info: Implementation;
  capabilities: JsonObject;
  versions: Versions;
  timeout: number;
  probeTimeout: number;
}

/** The `_meta` that every modern request carries. */
export function modernMeta({ info, capabilities }: Offer): JsonObject {
  return {
    [Meta.protocolVersion]: MODERN,
    [Meta.clientCapabilities]: capabilities,
    [Meta.clientInfo]: info,
  };
}

/** Asks a server whether it is modern, and tells if it is not, or is silent. */
export async function probe(
  peer: Peer,
  offer: Offer,
): Promise<ServerDescription | "legacy" | "silent"> {
  // With no era to fall back on, there is no reason to give up early.
  if (offer.versions.legacy.length === 0) {
    return await discover(peer, offer, offer.timeout).catch((error) => {
      throw error instanceof RpcError ? mismatch(offer, error) : error;
    });
  }
  try {
    return await discover(peer, offer, offer.probeTimeout);
  } catch (error) {
    if (error instanceof ConnectionClosedError) throw error;
    if (error instanceof DOMException) return "silent";
    const isModern = error instanceof RpcError &&
      error.code === Code.unsupportedVersion &&
      listedIn(error).some((version) => version >= MODERN);
    if (isModern) throw mismatch(offer, error);
    return "legacy";
  }
}

/** Opens a legacy session, unless the server proves modern after all. */
export async function initialize(
  peer: Peer,
  offer: Offer,
  probeWasSilent: boolean,
): Promise<ServerDescription> {
  const { modern, legacy } = offer.versions;
  try {
    return await handshake(peer, offer, legacy[0]);
  } catch (error) {
    if (!(error instanceof RpcError)) throw error;
    const listed = listedIn(error);
    const isVersionError = error.code === Code.unsupportedVersion;
    // Some servers refuse a version with a list, and make no counter-offer.
    const mutual = legacy.slice(1).find((version) => listed.includes(version));
    if (mutual) return await handshake(peer, offer, mutual);

    const refusal = isVersionError ? mismatch(offer, error) : error;
    if (!modern || !(isVersionError || probeWasSilent)) throw refusal;
    // A modern server that was still starting. It is awake now.
    const timeout = isVersionError ? offer.timeout : offer.probeTimeout;
    return await discover(peer, offer, timeout).catch((error) => {
      throw error instanceof ConnectionClosedError ? error : refusal;
    });
  }
}

async function discover(
  peer: Peer,
  offer: Offer,
  timeout: number,
): Promise<ServerDescription> {
  const params = { _meta: modernMeta(offer) };
  const result = await peer.calls.request("server/discover", params, timeout);
  const supported = strings(result.supportedVersions);
  if (!supported.includes(MODERN)) throw mismatch(offer, supported);
  return describe(MODERN, members(result._meta)[Meta.serverInfo], result);
}

async function handshake(
  peer: Peer,
  offer: Offer,
  protocolVersion: string,
): Promise<ServerDescription> {
  const { info: clientInfo, capabilities, timeout, versions } = offer;
  const params = { protocolVersion, capabilities, clientInfo };
  const result = await peer.calls.request("initialize", params, timeout);
  const answered = strings([result.protocolVersion]);
  if (!versions.legacy.includes(answered[0])) throw mismatch(offer, answered);
  peer.notify("notifications/initialized");
  return describe(answered[0], result.serverInfo, result);
}

function describe(
  protocolVersion: string,
  info: unknown,
  { capabilities, instructions }: JsonObject,
): ServerDescription {
  return {
    protocolVersion,
    info: toInfo(info),
    capabilities: { ...members(capabilities) } as Record<string, JsonObject>,
    instructions: typeof instructions === "string" ? instructions : undefined,
  };
}

function mismatch({ versions }: Offer, answer: RpcError | string[]): Error {
  const ours = [...(versions.modern ? [MODERN] : []), ...versions.legacy];
  const cause = answer instanceof RpcError ? answer : undefined;
  const theirs = answer instanceof RpcError ? listedIn(answer) : answer;
  const found = theirs.length > 0
    ? `speaks ${theirs.join(", ")}`
    : `named none${cause ? ` (${cause.message})` : ""}`;
  return new Error(
    "Cannot agree on a protocol version: this client speaks " +
      `${ours.join(", ")}, and the server ${found}`,
    { cause },
  );
}

function listedIn(error: RpcError): string[] {
  return strings(members(error.data).supported);
}

function strings(list: unknown): string[] {
  if (!Array.isArray(list)) return [];
  return list.filter((item) => typeof item === "string");
}
