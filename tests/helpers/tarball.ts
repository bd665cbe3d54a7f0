// The library as an npm package.

import { dirname } from "node:path";
import { succeed } from "./commands.ts";
import { copyLibrary, type Folder, path } from "./files.ts";

/**
 * Packs the library, and installs it for the programs in the subfolder `app`.
 * Returns the installed package's path. It needs `tar`.
 */
export async function installTarball(folder: Folder) {
  const source = copyLibrary(folder, "source");
  const config = JSON.parse(Deno.readTextFileSync(path("deno.json")));
  if (Deno.env.has("STD_IMPORT_MAP")) {
    delete config.exports["./config"]; // Packing it needs JSR.
    folder.write("source/deno.json", JSON.stringify(config));
  }
  const pack = ["pack", "--allow-dirty", "--output", "../package.tgz"];
  await succeed(source, Deno.execPath(), ...pack);

  const manifest = { type: "module", dependencies: { [config.name]: "*" } };
  folder.write("app/package.json", JSON.stringify(manifest));
  const installed = dirname(
    folder.write(`app/node_modules/${config.name}/.keep`, ""),
  );
  const unpack = [
    "-xzf",
    "package.tgz",
    "--strip-components=1",
    "-C",
    installed,
  ];
  await succeed(folder.path, "tar", ...unpack);
  return installed;
}
