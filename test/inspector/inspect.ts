import { startInspector } from "legate/inspector";
import { onTestFinished } from "vitest";
import { setUp } from "../support/fixture.ts";

/** A host that works, and an inspector over another host that has no tools or agents. */
export async function inspect(...[script, options]: Parameters<typeof setUp>) {
  const { host, server, newHost } = await setUp(script, { name: "reviews", approvals: "queue", ...options });
  const viewer = await newHost({ name: undefined });
  const inspector = await startInspector(viewer);
  onTestFinished(() => inspector.close());
  return { host, server, newHost, viewer, inspector };
}
