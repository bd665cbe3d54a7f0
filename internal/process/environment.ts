// A server's environment. A server should not see its host's secrets, so by
// default it inherits only what programs need in order to run.

import { isWindows, mayReadEnv } from "../util/platform.ts";
import { cannotLaunch } from "./start.ts";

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

/** Proxies, certificates, the desktop, and where Windows keeps programs. */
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
  ...isWindows() ? ["PROGRAMFILES(X86)", "PROGRAMW6432", "WINDIR"] : [],
];

/**
 * The variables that a server inherits by default. To add one, set
 * `inheritEnv: [...INHERITED_ENV, "MY_KEY"]`.
 *
 * In any list, those for proxies, certificates and the desktop are passed on
 * only where `--allow-env` covers them, and a proxy's URL only if it has no
 * password. Pass one with a password in `env`.
 */
export const INHERITED_ENV: readonly string[] = Object.freeze([
  ...BASIC_ENV,
  ...OPTIONAL_ENV,
]);

type Variables = Record<string, string>;

/** The part of a `Command` that says what its environment is. */
interface Choice {
  command: string;
  cwd?: string | URL;
  env?: Variables;
  inheritEnv?: boolean | readonly string[];
}

/** The environment of a command that runs in `folder`, as of now. */
export function environmentOf(
  choice: Choice,
  folder: string,
): { env: Variables; clearEnv: boolean; secrets: Variables } {
  const { command, cwd, env: given = {}, inheritEnv = INHERITED_ENV } = choice;
  checkVariables(command, given);
  const clearEnv = inheritEnv !== true || mayReadEnv();
  const names = typeof inheritEnv === "boolean" ? [] : inheritEnv;
  const inherited = inheritEnv === true && clearEnv
    ? Deno.env.toObject()
    : readVariables(choice, names);
  // Without this one, a program on Windows has no sockets and no random numbers.
  if (isWindows() && clearEnv) {
    const root = mayReadEnv("SYSTEMROOT") && Deno.env.get("SYSTEMROOT");
    inherited.SYSTEMROOT = root || "C:\\Windows";
  }
  const added = names.filter((name) =>
    name in inherited && !INHERITED_ENV.includes(name)
  );
  const secrets = Object.fromEntries(
    added.map((name) => [name, inherited[name]]),
  );
  const env = { ...inherited, ...given };
  // A shell, and many other programs, believe PWD.
  if ("PWD" in env || (cwd !== undefined && !isWindows())) env.PWD = folder;
  const { PWD: _, ...hidden } = { ...secrets, ...given };
  return { env, clearEnv, secrets: hidden };
}

function checkVariables(command: string, env: Variables): void {
  for (const [name, value] of Object.entries(env)) {
    // A name with "=" in it may hold a value too, so that part is not shown.
    const shown = `the variable "${name.replace(/=.*/s, "=...")}" in its env`;
    if (!/^[^=\0]+$/.test(name)) {
      throw cannotLaunch(command, `${shown} has no valid name`);
    }
    if (typeof value !== "string") {
      throw cannotLaunch(command, `${shown} is ${typeof value}, not a string`);
    }
    if (value.includes("\0")) {
      throw cannotLaunch(command, `${shown} has a NUL character`);
    }
  }
}

function readVariables(
  { command, env = {} }: Choice,
  names: readonly string[],
): Variables {
  // An inherited `https_proxy` must not win over a given `HTTPS_PROXY`.
  const given = new Set(Object.keys(env).map((name) => name.toUpperCase()));
  const variables: Variables = {};
  for (const name of names) {
    const isOptional = OPTIONAL_ENV.includes(name);
    if (isOptional && given.has(name.toUpperCase())) continue;
    if (isOptional && !mayReadEnv(name)) continue;
    try {
      const value = Deno.env.get(name);
      if (value === undefined) continue;
      if (!isOptional || !hasPassword(name, value)) variables[name] = value;
    } catch (cause) {
      if (!(cause instanceof Deno.errors.NotCapable)) throw cause;
      const problem = `passing on ${name} needs --allow-env; grant that, ` +
        "or set inheritEnv to true, false or the names that are allowed";
      throw cannotLaunch(command, problem, cause);
    }
  }
  return variables;
}

/** Parsed by hand, because `URL` misreads `user:password@host` with no scheme. */
function hasPassword(variable: string, value: string): boolean {
  const beforeHost = value.slice(0, value.lastIndexOf("@") + 1);
  return /proxy/i.test(variable) &&
    beforeHost.replace(/^[\w+.-]+:\/\//, "").includes(":");
}
