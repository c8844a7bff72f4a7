import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { oneLine } from "../../core/text.ts";
import { projectFolders, tryRealPath } from "../access/real-path.ts";
import { workspaceLimits } from "../limits.ts";

/** A folder with a SKILL.md, which tells how to do one kind of job. */
export interface Skill {
  name: string;
  description: string;
  /** Its real path. */
  folder: string;
}

const agentFolders = [".agents", ".claude", ".codex", ".cursor", ".gemini", ".github", ".opencode"];

/** Looks for skills on every turn, and parses only those whose text has changed. */
export class SkillFinder {
  readonly #parsed = new Map<string, { text: string; skill: Skill | undefined }>();

  /** The skills of the project and of the user. Of two with one name, the one nearer to `root` is kept. */
  async find(root: string, read: (folder: string) => Promise<string | undefined>): Promise<Skill[]> {
    const parents = [...projectFolders(root).reverse(), homedir()].flatMap((folder) =>
      agentFolders.map((name) => join(folder, name, "skills")),
    );
    const skills = new Map<string, Skill>();
    for (const parent of parents.filter((folder) => existsSync(folder))) {
      for (const entry of (await readdir(parent).catch(() => [])).sort()) {
        if (skills.size >= workspaceLimits.listedSkills) break;
        const folder = tryRealPath(join(parent, entry));
        const text = folder && (await read(folder));
        const skill = text && (await this.#parse(text, entry, folder));
        if (skill && !skills.has(skill.name)) skills.set(skill.name, skill);
      }
    }
    return [...skills.values()];
  }

  async #parse(text: string, entry: string, folder: string): Promise<Skill | undefined> {
    const key = join(folder, entry);
    if (this.#parsed.get(key)?.text !== text)
      this.#parsed.set(key, { text, skill: await skillOf(text, entry, folder) });
    return this.#parsed.get(key)?.skill;
  }
}

/** A skill with no description could not be chosen, so it is not listed. */
async function skillOf(text: string, entry: string, folder: string): Promise<Skill | undefined> {
  const { parseAgentText } = await import("../agent-files/front-matter.ts");
  try {
    const fields = new Map(
      parseAgentText(text).fields.map(({ name, value }) => [name, typeof value === "string" ? value : ""]),
    );
    const description = oneLine(fields.get("description") ?? "", 1_024);
    if (!description || fields.get("disable-model-invocation") === "true") return undefined;
    return { name: oneLine(fields.get("name") || entry, 64), description, folder };
  } catch {
    return undefined;
  }
}
