import { z } from "zod";

export const lookupInput = z.object({ page: z.string() });
