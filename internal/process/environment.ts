// A server's environment. A server should not see its host's secrets, so by
// default it inherits only what programs need in order to run.

import type { Command } from "../client/api.ts";
import { cannotLaunch } from "./start.ts";
import { isWindows, mayReadEnv } from "../util/platform.ts";

// deno-fmt-ignore
const BASIC_ENV = isWindows()
  ? [
    "APPDATA", "COMSPEC", "DENO_DIR", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA",
    "PATH", "PATHEXT", "PROCESSOR_ARCHITECTURE", "PROGRAMDATA", "PROGRAMFILES",
    "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "TMP", "USERNAME", "USERPROFILE",
  ]
  : [
    "DENO_DIR", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH",
    "SHELL", "TERM", "TMPDIR", "TZ", "USER",
  ];

/** Proxies, certificates and the desktop. */
// deno-fmt-ignore
const OPTIONAL_ENV = [
  ...[
    "ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "NPM_CONFIG_CAFILE",
    "NPM_CONFIG_HTTPS_PROXY", "NPM_CONFIG_NOPROXY", "NPM_CONFIG_PROXY",
  ].flatMap((name) => isWindows() ? name : [name, name.toLowerCase()]),
  "CURL_CA_BUNDLE", "DENO_CERT", "DENO_TLS_CA_STORE", "GIT_SSL_CAINFO",
  "NODE_EXTRA_CA_CERTS", "NODE_USE_ENV_PROXY", "NODE_USE_SYSTEM_CA", "PIP_CERT",
  "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR", "SSL_CERT_FILE", "UV_NATIVE_TLS",
  "BROWSER", "DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY",
  "XAUTHORITY", "XDG_CACHE_HOME", "XDG_CONFIG_DIRS", "XDG_CONFIG_HOME",
  "XDG_CURRENT_DESKTOP", "XDG_DATA_DIRS", "XDG_DATA_HOME", "XDG_RUNTIME_DIR",
  "XDG_SESSION_TYPE", "XDG_STATE_HOME",
];

/**
 * The variables that a server inherits by default. To add one, set
 * `inheritEnv: [...INHERITED_ENV, "MY_KEY"]`.
 *
 * Those for proxies, certificates and the desktop are passed on only where
 * `--allow-env` covers them, and a proxy's URL only if it has no password. To
 * always pass one, list it a second time: `[...INHERITED_ENV, "HTTPS_PROXY"]`.
 */
export const INHERITED_ENV: readonly string[] = Object.freeze([
  ...BASIC_ENV,
  ...OPTIONAL_ENV,
]);

/** The variables of this process that a command passes on by name. */
export function inheritedVariables(command: Command): Record<string, string> {
  const { inheritEnv: names = INHERITED_ENV } = command;
  if (typeof names === "boolean") return {};
  // A list with most of the optional names was made from INHERITED_ENV, so they
  // stay optional. In any other list the caller chose them, and they are required.
  const listed = OPTIONAL_ENV.filter((name) => names.includes(name));
  const isFromDefault = listed.length > OPTIONAL_ENV.length / 2;
  const optional = new Set(isFromDefault ? listed : []);

  // An inherited `https_proxy` must not win over a given `HTTPS_PROXY`.
  const given = new Set(
    Object.keys(command.env ?? {}).map((name) => name.toUpperCase()),
  );

  const env: Record<string, string> = {};
  for (const variable of names) {
    const isOptional = optional.delete(variable); // Only the first time.
    if (isOptional && given.has(variable.toUpperCase())) continue;
    if (isOptional && !mayReadEnv(variable)) continue;
    try {
      const value = Deno.env.get(variable);
      if (value === undefined || (isOptional && hasPassword(variable, value))) {
        continue;
      }
      env[variable] = value;
    } catch (cause) {
      if (!(cause instanceof Deno.errors.NotCapable)) throw cause;
      const problem = `passing on ${variable} needs --allow-env; grant that, ` +
        "or set inheritEnv to true, false or the names that are allowed";
      throw cannotLaunch(command, problem, cause);
    }
  }
  return env;
}

/** Parsed by hand, because `URL` misreads `user:password@host` with no scheme. */
function hasPassword(variable: string, value: string): boolean {
  const beforeHost = value.slice(0, value.lastIndexOf("@") + 1);
  return /proxy/i.test(variable) &&
    beforeHost.replace(/^[\w+.-]+:\/\//, "").includes(":");
}
