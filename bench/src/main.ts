import { mkdir, readFile, writeFile } from "node:fs/promises";
import { contenders } from "./contenders/index.ts";
import { runContest, SKIPPED } from "./contest.ts";
import { entrants, type Options, readOptions, workloadOf } from "./options.ts";
import { describeProfile } from "./report/profile.ts";
import { describeSetting, emptyResults, resultsPath } from "./report/results.ts";
import { describeContest } from "./report/table.ts";
import { takeSample } from "./sample.ts";

async function compare(options: Options): Promise<void> {
  const results = emptyResults();
  const path = resultsPath("latest.json");
  console.log(
    `${describeSetting(results)}\nA ratio is the best peer's median over Legate's: above 1x, Legate leads.\n`,
  );
  for (const id of options.workloads) {
    const contest = await runContest(id, options);
    console.log(`\n${describeContest(contest)}\n`);
    results.contests.push(contest);
    // Saved as it goes, so that a long run can be interrupted.
    await writeFile(path, JSON.stringify(results, null, 2));
  }
  console.log(`Saved ${path}`);

  const ours = results.contests.flatMap(({ entries }) => entries).filter(({ id }) => contenders[id].role === "legate");
  if (ours.some(({ problem }) => problem && !problem.startsWith(SKIPPED))) process.exitCode = 1;
}

/** Profiling slows a process, so these runs give no figures. */
async function profile(options: Options): Promise<void> {
  for (const workload of options.workloads) {
    for (const id of entrants(workload, options)) {
      const profilePath = resultsPath(`${workload}-${id}.cpuprofile`);
      await takeSample(workloadOf(workload, options), id, { ...options, profilePath });
      console.log(`\n${profilePath}\n\n${describeProfile(JSON.parse(await readFile(profilePath, "utf8")))}`);
    }
  }
}

const options = readOptions();
await mkdir(resultsPath(), { recursive: true });
await (options.profile ? profile(options) : compare(options));
