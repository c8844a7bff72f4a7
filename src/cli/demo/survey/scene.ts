// The scene in which four workers read a real folder.
import type { ToolSet } from "../../../index.ts";
import { workspaceTools } from "../../../workspace/index.ts";
import { safeLine } from "../../terminal/text.ts";
import type { Scene } from "../scene.ts";
import { narrator } from "./narrator.ts";
import { surveyScript } from "./supervisor.ts";

/** What keeps the demo short on a whole disk. */
const toolDeadlineMs = 5000;

export function surveyScene(root: string): Scene {
  return {
    title: `a supervisor and four workers survey ${safeLine(root, 4096)}`,
    task: "Survey this folder",
    script: surveyScript(),
    tools: withDeadline(workspaceTools({ root })),
    narrator,
  };
}

function withDeadline(tools: ToolSet): ToolSet {
  const hurried = Object.entries(tools).map(([name, tool]) => {
    const execute: typeof tool.execute = (input, context) => {
      // Inside `any`, Node 20 may collect an `AbortSignal.timeout` before it fires.
      const deadline = new AbortController();
      setTimeout(() => deadline.abort(), toolDeadlineMs).unref();
      return tool.execute(input, { ...context, abortSignal: AbortSignal.any([context.abortSignal, deadline.signal]) });
    };
    return [name, { ...tool, execute }];
  });
  return Object.fromEntries(hurried);
}
