import { defineAgent } from "eve";
import { WORKER } from "../../lib/scenario.ts";
import { settings } from "../../lib/settings.ts";

export default defineAgent({ ...settings, description: WORKER.description });
