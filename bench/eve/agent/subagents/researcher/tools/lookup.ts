import { defineTool } from "eve/tools";
import { z } from "zod";
import { LOOKUP, readPage } from "../../../lib/scenario.ts";

export default defineTool({
  description: LOOKUP.description,
  inputSchema: z.object({ page: z.string() }),
  execute: async ({ page }) => readPage(page),
});
