import type { Feature } from "../kit.ts";
import { background } from "./background.ts";
import { mcp } from "./mcp.ts";
import { tools } from "./tools.ts";
import { trees } from "./trees.ts";
import { upkeep } from "./upkeep.ts";
import { watching } from "./watching.ts";

export const features: Record<string, Feature> = { ...trees, ...watching, ...background, ...tools, ...upkeep, ...mcp };
