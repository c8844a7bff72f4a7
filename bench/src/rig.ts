import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Child } from "./child.ts";
import { type ContenderId, contenders, type Delegation } from "./contenders/index.ts";
import { API_KEY } from "./scenario.ts";
import type { ServerMethods } from "./server/main.ts";
import type { SubjectMethods } from "./subject.ts";
import type { Workload } from "./workloads.ts";

/** A contender that is ready to run, and its server. */
export interface Rig {
  server: Child<ServerMethods>;
  subject: Child<SubjectMethods>;
  startMs: number;
  delegation: Delegation;
}

/** Nothing else is inherited, so no key, proxy or tracing setting of the user's reaches a contender. */
function environment(baseURL: string): NodeJS.ProcessEnv {
  return {
    NODE_ENV: "production",
    NODE_NO_WARNINGS: "1",
    ANTHROPIC_BASE_URL: baseURL,
    ANTHROPIC_API_KEY: API_KEY,
    OPENAI_AGENTS_DISABLE_TRACING: "1",
    LANGSMITH_TRACING: "false",
    MASTRA_TELEMETRY_DISABLED: "1",
    MASTRA_OFFLINE: "1",
    EVE_TELEMETRY_DISABLED: "1",
  };
}

/** Lends `use` two fresh processes. The contender works in an empty folder, which is where Legate puts its store. */
export async function withRig<T>(workload: Workload, id: ContenderId, use: (rig: Rig) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), "legate-bench-"));
  const server = new Child<ServerMethods>(new URL("server/main.js", import.meta.url));
  const { delegation } = contenders[id];
  let subject: Rig["subject"] | undefined;
  try {
    const { baseURL, certificate } = await server.call("listen", workload, delegation);
    const env = environment(baseURL);
    if (certificate) {
      env.NODE_EXTRA_CA_CERTS = join(folder, "server.pem");
      await writeFile(env.NODE_EXTRA_CA_CERTS, certificate);
    }
    subject = new Child(new URL("subject.js", import.meta.url), { cwd: folder, env });
    const startMs = await subject.call("start", id, workload.job, baseURL);
    return await use({ server, subject, startMs, delegation });
  } finally {
    await Promise.all([subject?.kill(), server.kill()]);
    await rm(folder, { recursive: true });
  }
}
