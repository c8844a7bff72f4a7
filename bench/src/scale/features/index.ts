import type { Feature } from "../kit.ts";
import { background } from "./background.ts";
import { coding } from "./coding.ts";
import { fanOuts } from "./fan-out.ts";
import { mcp } from "./mcp.ts";
import { models } from "./models.ts";
import { schemas } from "./schemas.ts";
import { served } from "./serving.ts";
import { sessions } from "./sessions.ts";
import { tools } from "./tools.ts";
import { trees } from "./trees.ts";
import { upkeep } from "./upkeep.ts";
import { watching } from "./watching.ts";
import { workspace } from "./workspace.ts";

export const features: Record<string, Feature> = {
  ...trees,
  ...watching,
  ...background,
  ...tools,
  ...schemas,
  ...models,
  ...fanOuts,
  ...workspace,
  ...coding,
  ...upkeep,
  ...sessions,
  ...mcp,
  ...served,
};
