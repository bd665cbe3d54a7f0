// What the place of a config file tells about its project.
//
// A filesystem server is given all of `${workspaceFolder}`, so where the place
// is in doubt there is none, and an entry that uses it is skipped.

import { dirname, relative, resolve, sep } from "node:path";

/** Whose a config file is. Without an owner, its path alone must tell. */
export type Owner =
  /** Its servers run in the project's folder. */
  | "project"
  /** It applies to whichever project is open, where relative paths start. */
  | "user"
  /** The user's if it is in the home folder, and a project's elsewhere. */
  | "user or project"
  /** A host's or a plugin's, in no project. Relative paths start beside it. */
  | "host";

/** The folders of one config file. Each is undefined if it is not known. */
export interface Folders {
  /** The value of `${workspaceFolder}`. */
  workspaceFolder?: string;
  /** Where a server runs if its entry has no `cwd`. */
  defaultCwd?: string;
  /** Where a relative `cwd` or `envFile` starts. */
  base?: string;
  /** The folder that holds the file. */
  fileFolder?: string;
}

// These patterns are for a folder's path, written with forward slashes.

/** A file in one of these belongs to the folder above. */
const HOST_FOLDER =
  /\/\.(vscode|cursor|gemini|zed|roo|github|trae|opencode|warp|agents|kiro\/settings)$/i;
/** The folder of `/dev/stdin`, and of the pipes that a shell makes. */
const DESCRIPTORS = /^\/(dev|dev\/fd|proc\/\w+\/fd)$/;
/** Stands in for the home folder if that cannot be read. */
const USUAL_HOME = /^(\/root|\/home\/[^/]+|([A-Z]:)?\/Users\/[^/]+)(?=\/|$)/;
/** Even a `.mcp.json` in here is Claude Code's own, or a plugin's. */
const CLAUDE_FOLDER = /\/\.claude($|\/plugins\/)/;
/** Where programs keep their settings. */
const SETTINGS_FOLDERS = [
  /\/\.(?!worktrees\/)[^/]+(\/[^/]+)?$/, // A hidden folder, or one inside it.
  /\/(\.config|Library\/Application Support|AppData\/Roaming)\//,
  /\/User($|\/(profiles|globalStorage)\/)/,
  /^\/etc(\/|$)/,
];
/** The same, and folders of loose files, relative to the home folder. */
const USER_FOLDERS = /^(\.(?!\.(\/|$))|(Desktop|Documents|Downloads)$)/;

/** Returns a path with forward slashes, on any platform. */
export function slashed(path: string): string {
  return path.replaceAll(sep, "/");
}

/** `given` is the caller's own `workspaceFolder`, which always wins. */
export function findFolders(
  file: string | undefined,
  owner: Owner | undefined,
  { home, given }: { home?: string; given?: string },
): Folders {
  const folder = file === undefined ? undefined : dirname(file);
  const fileFolder = folder && !DESCRIPTORS.test(folder) ? folder : undefined;
  if (given !== undefined || fileFolder === undefined) {
    return {
      workspaceFolder: given,
      defaultCwd: given,
      base: given,
      fileFolder,
    };
  }
  const hostFolder = HOST_FOLDER.exec(slashed(fileFolder))?.[0] ?? "";
  const outerFolder = resolve(
    fileFolder,
    hostFolder.replace(/\/[^/]+/g, "../"),
  );

  home ||= USUAL_HOME.exec(slashed(fileFolder))?.[0];
  const fromHome = home ? slashed(relative(home, outerFolder)) : undefined;
  if (owner === "user" || (owner === "user or project" && fromHome === "")) {
    return { fileFolder };
  }
  if (owner === "host") return { fileFolder, base: outerFolder };

  const isProjectFile = owner !== undefined || hostFolder !== "";
  const isProject = !holdsHome(outerFolder, fromHome) &&
    !CLAUDE_FOLDER.test(slashed(outerFolder)) &&
    (isProjectFile || !holdsSettings(outerFolder, fromHome));
  return {
    fileFolder,
    base: outerFolder,
    workspaceFolder: isProject ? outerFolder : undefined,
    defaultCwd: owner && outerFolder,
  };
}

/** Whether it is the home folder, or one above it. */
function holdsHome(folder: string, fromHome: string | undefined): boolean {
  if (dirname(folder) === folder) return true;
  return fromHome !== undefined && /^(\.\.(\/|$))*$/.test(fromHome);
}

function holdsSettings(folder: string, fromHome = ""): boolean {
  return USER_FOLDERS.test(fromHome) ||
    SETTINGS_FOLDERS.some((pattern) => pattern.test(slashed(folder)));
}
