// What each host does between reading an entry and launching it.

import { assertEquals, assertStringIncludes } from "@std/assert";
import { delimiter, join } from "node:path";
import { type ConfigOptions, readConfig } from "../extras/config.ts";
import { connect } from "../mod.ts";
import {
  type Folder,
  isWindows,
  type Json,
  processTest,
  rogue,
  tempFolder,
} from "./helpers.ts";

const HOME = isWindows ? "USERPROFILE" : "HOME";
const ENV = { V: "v", EMPTY: "", [HOME]: "/home/u", PATH: "/bin" };

const CLAUDE_CODE = ".mcp.json";
const CLAUDE_DESKTOP = "claude_desktop_config.json";
const CLINE = "settings/cline_mcp_settings.json";
const COPILOT = ".copilot/mcp-config.json";
const CURSOR = ".cursor/mcp.json";
const GEMINI = ".gemini/settings.json";
const KIRO = ".kiro/settings/mcp.json";
const ROO = ".roo/mcp.json";
const VS_CODE = ".vscode/mcp.json";
const VS_CODE_USER = "Code/User/mcp.json";
const ZED = ".zed/settings.json";
const KEYS: Record<string, string> = {
  [VS_CODE]: "servers",
  [VS_CODE_USER]: "servers",
  [ZED]: "context_servers",
};

function read(
  folder: Folder,
  file: string,
  root: Json,
  options?: ConfigOptions,
) {
  const path = folder.write(file, JSON.stringify(root));
  return readConfig(path, { env: ENV, ...options });
}

/** Reads a file with one entry. Returns its command, or why it was skipped. */
async function readEntry(
  folder: Folder,
  file: string,
  entry: Json,
  { settings = {}, ...options }: ConfigOptions & { settings?: Json } = {},
) {
  const entries = { a: { command: "run", ...entry } };
  const root = { [KEYS[file] ?? "mcpServers"]: entries, ...settings };
  const { servers, skipped } = await read(folder, file, root, options);
  return { ...servers.a, reason: skipped[0]?.reason ?? "not skipped" };
}

processTest("a project's server runs in the project's folder", async () => {
  using folder = tempFolder();
  for (
    const file of [
      CLAUDE_CODE,
      CURSOR,
      GEMINI,
      KIRO,
      ROO,
      VS_CODE,
      ZED,
      ".github/mcp.json",
    ]
  ) {
    assertEquals((await readEntry(folder, file, {})).cwd, folder.path, file);
  }
  await using client = await connect(await readEntry(folder, VS_CODE, rogue()));
  assertEquals((await client.request<Json>("env")).cwd, folder.path);
});

processTest(
  "a user's own file names no project unless one is given",
  async () => {
    using folder = tempFolder();
    const env = { [HOME]: folder.path };
    for (
      const file of [
        CLAUDE_DESKTOP,
        CLINE,
        COPILOT,
        CURSOR,
        GEMINI,
        KIRO,
        VS_CODE_USER,
      ]
    ) {
      assertEquals(await readEntry(folder, file, {}, { env }), {
        command: "run",
        args: [],
        env: {},
        reason: "not skipped",
      }, file);
      const options = { env, workspaceFolder: "/project" };
      assertEquals(
        (await readEntry(folder, file, {}, options)).cwd,
        "/project",
        file,
      );
    }
    const entry = { args: ["${workspaceFolder}"] };
    for (const file of [CURSOR, VS_CODE_USER]) {
      const { reason } = await readEntry(folder, file, entry, { env });
      assertEquals(reason, "no workspaceFolder was given", file);
    }
  },
);

processTest(
  "a host's meaning of a variable wins, and other hosts' variables work",
  async () => {
    using folder = tempFolder();
    const text = "${V} $V $UNSET ${env:V} ${UNSET:-d} [${EMPTY:-d}]";
    const expected = {
      [CLAUDE_DESKTOP]: text,
      [ZED]: text,
      [CLAUDE_CODE]: "v $V $UNSET v d []",
      [COPILOT]: "v v $UNSET v d []",
      [GEMINI]: "v v $UNSET v d [d]",
      [CURSOR]: "v $V $UNSET v d [d]",
      [VS_CODE]: "${V} $V $UNSET v ${UNSET:-d} [${EMPTY:-d}]",
      [CLINE]: "v $V $UNSET v d [d]",
      [ROO]: "v $V $UNSET v d [d]",
      [KIRO]: "v $V $UNSET v d [d]",
    };
    for (const [file, expanded] of Object.entries(expected)) {
      const { args } = await readEntry(folder, file, { args: [text] });
      assertEquals(args, [expanded], file);
    }
  },
);

processTest(
  "an unset $NAME in env skips the entry where it is a variable",
  async () => {
    using folder = tempFolder();
    for (const file of [GEMINI, COPILOT]) {
      const { reason } = await readEntry(folder, file, {
        env: { K: "$TOKEN" },
      });
      assertEquals(reason, "the variable TOKEN is not set", file);
    }
  },
);

processTest("Gemini CLI has %NAME% in env, on Windows only", async () => {
  using folder = tempFolder();
  const { env } = await readEntry(folder, GEMINI, { env: { K: "%V%" } });
  assertEquals(env, { K: isWindows ? "v" : "%V%" });
});

processTest("names of variables ignore case on Windows only", async () => {
  using folder = tempFolder();
  const { env } = await readEntry(folder, CURSOR, {
    env: { K: "1", k: "${v:-d}" },
  });
  assertEquals(env, isWindows ? { k: "v" } : { K: "1", k: "d" });
});

processTest(
  "a leading ~ is the home folder where the host says so",
  async () => {
    using folder = tempFolder();
    const home = join(folder.path, "$&");
    const options = { env: { [HOME]: home } };
    const entry = {
      command: "~/run",
      args: ["~", "~\\a", "~b", "c/~"],
      cwd: "~/d",
      env: { K: "~" },
    };
    assertEquals(await readEntry(folder, VS_CODE, entry, options), {
      command: `${home}/run`,
      args: [home, `${home}\\a`, "~b", "c/~"],
      cwd: join(home, "d"),
      env: { K: "~" },
      reason: "not skipped",
    });
    const copilot = await readEntry(folder, COPILOT, entry, options);
    assertEquals(copilot.cwd, join(home, "d"));
    assertEquals(copilot.args, entry.args);
    assertEquals(
      (await readEntry(folder, GEMINI, entry, options)).command,
      "~/run",
    );
  },
);

processTest("VS Code appends to PATH, and other hosts replace it", async () => {
  using folder = tempFolder();
  const entry = { env: { PATH: "/more" } };
  assertEquals((await readEntry(folder, VS_CODE, entry)).env, {
    PATH: `/bin${delimiter}/more`,
  });
  assertEquals((await readEntry(folder, CLAUDE_CODE, entry)).env, entry.env);
  folder.write(".env", "PATH=/file");
  const { env } = await readEntry(folder, VS_CODE, {
    ...entry,
    envFile: ".env",
  });
  assertEquals(env, { PATH: `/file${delimiter}/more` });
});

processTest("an input that was not given takes its default", async () => {
  using folder = tempFolder();
  const settings = {
    inputs: [
      null,
      { id: "given", default: "unused" },
      { id: "data", default: "${env:V}/data" },
      { id: "loop", default: "${input:loop}" },
    ],
  };
  const options = { settings, inputs: { given: "${env:V}" } };
  const withArgs = (...args: string[]) =>
    readEntry(folder, VS_CODE, { args }, options);
  const { args } = await withArgs("${input:given}", "${input:data}");
  assertEquals(args, ["${env:V}", "v/data"]);
  assertStringIncludes(
    (await withArgs("${input:loop}")).reason,
    'input "loop"',
  );
});

processTest(
  "VS Code's older names work, and its open file is unknown",
  async () => {
    using folder = tempFolder();
    const { args } = await readEntry(folder, VS_CODE, {
      args: ["${workspaceRoot}"],
    });
    assertEquals(args, [folder.path]);
    const { reason } = await readEntry(folder, VS_CODE, {
      args: ["${fileDirname}"],
    });
    assertEquals(reason, "only an editor can fill ${fileDirname}");
  },
);

processTest(
  "a boolean, or a number in args, is taken only where the host takes it",
  async () => {
    using folder = tempFolder();
    const [args, env] = [[80, true], { N: 80, B: false }];
    assertEquals((await readEntry(folder, GEMINI, { args })).args, [
      "80",
      "true",
    ]);
    assertEquals((await readEntry(folder, VS_CODE, { env })).env, {
      N: "80",
      B: "false",
    });
    for (const file of [CLAUDE_CODE, COPILOT, CLINE, ROO, ZED, VS_CODE]) {
      const { reason } = await readEntry(folder, file, { args });
      assertEquals(reason, '"args[0]" is not a string', file);
    }
    for (const file of [CLAUDE_CODE, COPILOT, CLINE, ROO, ZED, GEMINI]) {
      const { reason } = await readEntry(folder, file, { env });
      assertEquals(reason, '"env.B" is not a string', file);
    }
  },
);

processTest('"type": "local" is stdio', async () => {
  using folder = tempFolder();
  const entry = { type: "local", tools: ["*"] };
  for (const file of [COPILOT, CLAUDE_CODE, GEMINI, VS_CODE, ROO, CLINE]) {
    assertEquals((await readEntry(folder, file, entry)).command, "run", file);
  }
});

processTest("a placeholder that only its host can fill is named", async () => {
  using folder = tempFolder();
  const placeholders = [
    "${user_config.api_key}",
    "${{ secrets.KEY }}",
    "${file:~/key}",
    "${localEnv:KEY}",
  ];
  const script = "${process.pid} ${file:0:2} ${file:=a} ${{ a: 1 }.a} {env:V}";
  for (const file of [CLAUDE_CODE, CURSOR, GEMINI, VS_CODE, "any.json"]) {
    for (const text of placeholders) {
      const { reason } = await readEntry(folder, file, {
        env: { K: `s3cret${text}` },
      });
      assertEquals(reason, `only its host can fill ${text}`, file);
    }
    const { args } = await readEntry(folder, file, { args: [script] });
    assertEquals(args, [script], file);
  }
});

processTest(
  "a plugin has its servers at the root, and knows its folder",
  async () => {
    using folder = tempFolder();
    const entries = { a: { command: "${CLAUDE_PLUGIN_ROOT}/run" }, bad: 1 };
    for (const root of [entries, { mcpServers: entries }]) {
      assertEquals(await read(folder, CLAUDE_CODE, root), {
        servers: { a: { command: `${folder.path}/run`, args: [], env: {} } },
        skipped: [{ name: "bad", reason: "the entry is not an object" }],
      });
    }
    const { skipped } = await read(folder, CLAUDE_CODE, {
      far: { url: "https://example.com" },
    });
    assertEquals(skipped, [{
      name: "far",
      reason: 'it is remote: it has "url"',
    }]);
  },
);

processTest(
  "VS Code's settings hold servers and inputs under mcp",
  async () => {
    using folder = tempFolder();
    const servers = { a: { command: "${input:x}" } };
    const inputs = [{ id: "x", default: "run" }];
    for (
      const root of [{ mcp: { servers, inputs } }, {
        "mcp.servers": servers,
        "mcp.inputs": inputs,
      }]
    ) {
      assertEquals(
        (await read(folder, ".vscode/settings.json", root)).servers,
        {
          a: { command: "run", args: [], cwd: folder.path, env: {} },
        },
      );
    }
  },
);

processTest("another host's key is read, after the host's own", async () => {
  using folder = tempFolder();
  const entry = { command: "${V}" };
  const command = { args: [], cwd: folder.path, env: {} };
  const root = { mcpServers: { a: entry, b: entry }, servers: { a: entry } };
  assertEquals(await read(folder, VS_CODE, root), {
    servers: {
      a: { command: "${V}", ...command },
      b: { command: "v", ...command },
    },
    skipped: [{ name: "a", reason: '"mcpServers" repeats the name' }],
  });
});

processTest("a file's restrictions apply under any key", async () => {
  using folder = tempFolder();
  const { skipped } = await read(folder, GEMINI, {
    mcp: { excluded: ["a"] },
    servers: { a: { command: "run" }, b: { command: "run", includeTools: [] } },
  });
  assertEquals(skipped.map(({ name }) => name), ["a", "b"]);
});

processTest(
  "an entry that its host would restrict or refuse is skipped",
  async () => {
    using folder = tempFolder();
    const cases: [file: string, entry: Json, settings: Json, reason: string][] =
      [
        [VS_CODE, { sandboxEnabled: true }, {}, '"sandboxEnabled"'],
        [VS_CODE, { sandboxEnabled: false }, {}, "not skipped"],
        [COPILOT, { tools: ["read"] }, {}, '"tools"'],
        [ROO, { disabledTools: ["write"] }, {}, '"disabledTools"'],
        [KIRO, { disabledTools: ["write"] }, {}, '"disabledTools"'],
        [KIRO, { disabledTools: [], autoApprove: ["a"] }, {}, "not skipped"],
        [CLAUDE_CODE, { disabledTools: ["write"] }, {}, "not skipped"],
        [ROO, { disabledTools: [] }, {}, "not skipped"],
        [GEMINI, { includeTools: [] }, {}, '"includeTools"'],
        [GEMINI, { excludeTools: ["write"] }, {}, '"excludeTools"'],
        [GEMINI, {}, { mcp: { excluded: ["a"] } }, 'it is in "mcp.excluded"'],
        [GEMINI, {}, { mcp: { allowed: ["b"] } }, 'it is not in "mcp.allowed"'],
        [
          GEMINI,
          {},
          { mcp: { allowed: ["a"], excluded: ["b"] } },
          "not skipped",
        ],
        [GEMINI, {}, { mcp: { allowed: [] } }, "not skipped"],
        [GEMINI, {}, { tools: { sandbox: "docker" } }, '"tools.sandbox"'],
        [GEMINI, {}, { tools: { sandbox: { enabled: false } } }, "not skipped"],
        ["copy.json", {}, { mcp: { excluded: ["a"] } }, '"mcp.excluded"'],
      ];
    for (const [file, entry, settings, expected] of cases) {
      const { reason } = await readEntry(folder, file, entry, { settings });
      assertStringIncludes(reason, expected);
    }
  },
);

processTest(
  "VS Code's envFile is parsed as VS Code parses it",
  async () => {
    using folder = tempFolder();
    folder.write(
      ".env",
      [
        "\uFEFF# A=comment",
        "set -a",
        "export SPACED = 1 # comment",
        "COLON: http://a/?b=c",
        "HASH=a#b",
        'DOUBLE="a # \\n\\"b" # comment',
        "SINGLE='${V} # \\n'",
        "BACKTICK=`a`",
        'OPEN="a # b',
        "EMPTY=",
      ].join("\r\n"),
    );
    const entry = { envFile: ".env" };
    assertEquals((await readEntry(folder, VS_CODE, entry)).env, {
      SPACED: "1",
      COLON: "http://a/?b=c",
      HASH: "a",
      DOUBLE: 'a # \n\\"b',
      SINGLE: "${V} # \\n",
      BACKTICK: "a",
      OPEN: '"a # b',
      EMPTY: "",
    });
  },
);
