// Configs and programs as users wrote them against each release.

import { assertEquals, assertRejects } from "@std/assert";
import { join } from "node:path";
import {
  type Command,
  type Config,
  type ConfigOptions,
  parseConfig,
  readConfig,
} from "../extras/config.ts";
import {
  type Folder,
  isWindows,
  type Json,
  posixTest,
  processTest,
  run,
  stdFlags,
  tempFolder,
} from "./helpers.ts";

const HOME = isWindows ? "USERPROFILE" : "HOME";
const OPTIONS: ConfigOptions = {
  env: { KEY: "k", EMPTY: "", [HOME]: "/home/u" },
  inputs: { token: "t" },
};

async function commandOf(
  folder: Folder,
  file: string,
  entry: Json,
  { key = "mcpServers", options = OPTIONS } = {},
): Promise<Command> {
  const text = JSON.stringify({ [key]: { a: { command: "run", ...entry } } });
  const config: Config = await readConfig(folder.write(file, text), options);
  assertEquals(config.skipped, [], file);
  return config.servers.a;
}

/** Writes a program, and returns the arguments that make Deno run it. */
function program(folder: Folder, body: string, ...permissions: string[]) {
  const module = import.meta.resolve("../extras/config.ts");
  const source = `import { readConfig } from "${module}";\n${body}`;
  const file = folder.write("main.js", source);
  return ["run", "--quiet", "--no-prompt", ...permissions, ...stdFlags(), file];
}

processTest("3cbccdf: an editor's variables work for other hosts", async () => {
  using folder = tempFolder();
  const args = ["${env:KEY}", "${input:token}", "${userHome}", "${KEY}"];
  for (
    const file of [
      ".mcp.json",
      ".claude.json",
      ".gemini/settings.json",
      ".github/mcp.json",
      ".roo/mcp.json",
      "cline_mcp_settings.json",
    ]
  ) {
    const command = await commandOf(folder, file, { args });
    assertEquals(command.args, ["k", "t", "/home/u", "k"], file);
  }
});

processTest("3cbccdf: envFile, numbers and null work in any file", async () => {
  using folder = tempFolder();
  folder.write(".env", "A=a#b\nGONE=1");
  const entry = { envFile: ".env", env: { PORT: 80, GONE: null } };
  for (
    const [file, key] of [
      [".mcp.json", "mcpServers"],
      [".gemini/settings.json", "mcpServers"],
      ["claude_desktop_config.json", "mcpServers"],
      [".zed/settings.json", "context_servers"],
      [".vscode/mcp.json", "mcpServers"],
      [".cursor/mcp.json", "servers"],
    ]
  ) {
    const { env } = await commandOf(folder, file, entry, { key });
    assertEquals(env, { A: "a#b", PORT: "80" }, file);
  }
});

processTest("3cbccdf: each key works in Cursor's file", async () => {
  using folder = tempFolder();
  for (const key of ["servers", "context_servers"]) {
    const { args } = await commandOf(folder, ".cursor/mcp.json", {
      args: ["x"],
    }, { key });
    assertEquals(args, ["x"]);
  }
});

Deno.test("3cbccdf: a program may keep its own settings under mcp", () => {
  const mcpServers = { a: { command: "run" } };
  const text = JSON.stringify({ mcpServers, mcp: { servers: ["a"] } });
  assertEquals(Object.keys(parseConfig(text).servers), ["a"]);
});

processTest("3cbccdf: a program needs only the variables it uses", async () => {
  using folder = tempFolder();
  const mcpServers = { a: { command: "${workspaceFolder}", args: ["${KEY}"] } };
  const file = folder.write(".mcp.json", JSON.stringify({ mcpServers }));
  const args = program(
    folder,
    `import process from "node:process";
    const { a } = (await readConfig(Deno.args[0], { env: process.env })).servers;
    console.log(a.command, ...a.args);`,
    `--allow-read=${file}`,
    "--allow-env=KEY",
  );
  const { stdout } = await run({
    command: Deno.execPath(),
    args: [...args, file],
    env: { KEY: "k" },
  });
  assertEquals(stdout.trim(), `${folder.path} k`);
});

posixTest("3cbccdf: a config is piped to a program", "/dev/stdin", async () => {
  using folder = tempFolder();
  const mcpServers = {
    a: { command: "x" },
    b: { command: "${workspaceFolder}" },
  };
  const args = program(
    folder,
    'console.log(...Object.keys((await readConfig("/dev/stdin")).servers));',
    "--allow-all",
  );
  const text = JSON.stringify({ mcpServers });
  const { stdout } = await run({
    command: "sh",
    args: ["-c", 'echo "$0" | "$@"', text, Deno.execPath(), ...args],
  });
  assertEquals(stdout, "a\n");
});

processTest("both releases: a missing file is NotFound", async () => {
  using folder = tempFolder();
  const file = join(folder.path, ".mcp.json");
  await assertRejects(() => readConfig(file), Deno.errors.NotFound);
});

processTest("both releases: a password may start with $", async () => {
  using folder = tempFolder();
  const env = { PASSWORD: "$KEY" };
  for (
    const [file, key] of [
      [".mcp.json", "mcpServers"],
      [".mcp.json", "servers"],
      [".cursor/mcp.json", "mcpServers"],
      [".vscode/mcp.json", "servers"],
      ["claude_desktop_config.json", "mcpServers"],
    ]
  ) {
    assertEquals((await commandOf(folder, file, { env }, { key })).env, env);
  }
});

processTest(
  "4603b09: a server or a shell expands its own variables",
  async () => {
    using folder = tempFolder();
    const entry = {
      args: ["Bearer ${TOKEN}", "${TOKEN:-d}"],
      env: { TOKEN: "t" },
    };
    for (const file of [".roo/mcp.json", "cline_mcp_settings.json"]) {
      assertEquals((await commandOf(folder, file, entry)).args, entry.args);
      const shell = { command: "/bin/sh", args: ["-c", "v=1; run ${v}"] };
      assertEquals((await commandOf(folder, file, shell)).args, shell.args);
    }
  },
);

processTest("4603b09: .mcp.json has Claude Code's meanings", async () => {
  using folder = tempFolder();
  const options = { env: { EMPTY: "", workspaceFolder: "/mine" } };
  const args = ["${EMPTY:-d}", "${workspaceFolder}"];
  assertEquals(await commandOf(folder, ".mcp.json", { args }, { options }), {
    command: "run",
    args: ["", "/mine"],
    cwd: folder.path,
    env: {},
  });
});
