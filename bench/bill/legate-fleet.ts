import { postgres } from "legate/postgres";
import { startCluster } from "../../test/support/postgres-cluster.ts";
import { Child, serve } from "../src/child.ts";
import { type Contender, type Job, range } from "./job.ts";
import { createHost, legate } from "./legate.ts";
import { warmUp } from "./sample.ts";

function createNode(job: Job, baseURL: string, url: string): ReturnType<typeof createHost> {
  return createHost(job, baseURL, { name: "bill", store: postgres({ url, maxConcurrent: job.workers + job.leads }) });
}

const methods = {
  async work(job: Job, baseURL: string, url: string): Promise<void> {
    await warmUp(job, legate);
    await createNode(job, baseURL, url).host.work();
  },
};

/** The turn runs here, and its workers in other processes, which share only PostgreSQL. */
export const legateFleet: Contender = async (job, baseURL) => {
  const cluster = await startCluster();
  const env = { ...process.env, BILL_NODE: "1" };
  const options = { execArgv: ["--import", "tsx"], env, serialization: "advanced" as const };
  const nodes = range(job.nodes).map(() => new Child<typeof methods>(new URL(import.meta.url), options));
  const { host, run } = createNode(job, baseURL, cluster.url);
  async function close(): Promise<void> {
    await Promise.all([host.dispose(), ...nodes.map((node) => node.kill())]);
    await cluster.remove();
  }
  try {
    await Promise.all([host.listRuns(), ...nodes.map((node) => node.call("work", job, baseURL, cluster.url))]);
  } catch (error) {
    await close();
    throw error;
  }
  return { run, close };
};

if (process.env.BILL_NODE) serve(methods);
