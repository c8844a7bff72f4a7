import { defineAgent } from "eve";
import { settings } from "./lib/settings.ts";

export default defineAgent(settings);
