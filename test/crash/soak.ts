// npm run soak -- [kills] [seed]
import { runKilledTree, seeded } from "./killed-tree.ts";
import { removeBundle } from "./processes.ts";

const [wanted = 200, seed = Date.now() % 1_000_000] = process.argv.slice(2).map(Number);
const random = seeded(seed);
const total = { trees: 0, kills: 0, remade: 0, interrupted: 0 };
console.log(`Killing ${wanted} processes, with seed ${seed}. The model is scripted.`);
while (total.kills < wanted) {
  const tally = await runKilledTree(random, wanted - total.kills, ++total.trees % 4 === 0);
  for (const key of ["kills", "remade", "interrupted"] as const) total[key] += tally[key];
  console.log(`Tree ${total.trees} survived ${tally.kills} kills.`);
}
await removeBundle();
console.log(
  `${total.kills} kills over ${total.trees} trees broke no guarantee. They cut off ${total.remade} model calls, which ` +
    `were made again, and ${total.interrupted} tool calls that were reported as interrupted.`,
);
