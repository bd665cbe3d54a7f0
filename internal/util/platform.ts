// What this process runs on, and what it may do. Nothing here prompts.

export function isWindows(): boolean {
  return globalThis.Deno?.build.os === "windows";
}

/** With no `command`, it asks for every program. */
export function mayRun(command?: string): boolean {
  const { state } = Deno.permissions.querySync({ name: "run", command });
  return state === "granted";
}

/** With no `variable`, it asks for all of them. */
export function mayReadEnv(variable?: string): boolean {
  const { state } = Deno.permissions.querySync({ name: "env", variable });
  return state === "granted";
}
