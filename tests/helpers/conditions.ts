// Tests that are ignored where they cannot run.

export const isWindows = Deno.build.os === "windows";

/** Whether the tests have permissions, which a plain `deno test` lacks. */
export const permitted =
  (["run", "read", "write", "env", "net", "ffi"] as const)
    .every((name) => Deno.permissions.querySync({ name }).state === "granted");

export function isInstalled(program: string) {
  try {
    const command = new Deno.Command(program, { args: ["--version"] });
    const version = new TextDecoder().decode(command.outputSync().stdout);
    // Where Node is missing, Deno puts itself on PATH under the name `node`.
    return !version.startsWith("deno ");
  } catch {
    return false;
  }
}

/** A test that needs permissions and the named programs, or is ignored. */
export function processTest(
  name: string,
  fn: () => void | Promise<void>,
  needs: string[] = [],
) {
  Deno.test(name, { ignore: !permitted || !needs.every(isInstalled) }, fn);
}

/**
 * A `processTest` that is ignored on Windows. `reason` names the part of POSIX
 * that the test is about, and is added to its name there.
 */
export function posixTest(
  name: string,
  reason: string,
  fn: () => void | Promise<void>,
  needs: string[] = [],
) {
  if (isWindows) Deno.test.ignore(`${name} (POSIX only: ${reason})`, fn);
  else processTest(name, fn, needs);
}

/** Like `posixTest`, for a part of POSIX that only Linux shows. */
export const linuxTest: typeof posixTest = (name, reason, fn, needs) => {
  if (Deno.build.os === "linux") processTest(name, fn, needs);
  else Deno.test.ignore(`${name} (Linux only: ${reason})`, fn);
};

/** A test that needs permissions, and is ignored except on Windows. */
export function windowsTest(name: string, fn: () => void | Promise<void>) {
  Deno.test(`on Windows, ${name}`, { ignore: !isWindows || !permitted }, fn);
}
