import { defineConfig } from "vitest/config";

// Apart from `npm test`, because installing needs the npm registry.
export default defineConfig({
  test: {
    include: ["test/package/*.check.ts"],
    globalSetup: "test/package/pack.ts",
    testTimeout: 300_000,
    hookTimeout: 600_000,
  },
});
