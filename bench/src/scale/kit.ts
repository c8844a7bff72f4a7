// What every measurement is made of.
import { randomUUID } from "node:crypto";
import { DelegationPool, Legate, type LegateOptions } from "../../../dist/index.js";
import { cpuMs } from "../metrics.ts";
import { type Call, modelOf, type Script } from "./model.ts";

export interface Feature {
  /** With `N` for the size. */
  title: string;
  /** What the cost is divided by. */
  unit: string;
  usual: number;
  /** Checks that the job was done, and gives its cost for each unit, in µs. */
  measure(size: number): Promise<number>;
}

export const agent = { id: "agent", description: "Does one part of the job.", instructions: "Do the task." };
export const anyInput = { type: "object" };

const hosts: Legate[] = [];

/** Inside the folder that is deleted after each measurement. */
export function newStore(): string {
  return `scratch/${randomUUID()}.db`;
}

/** Its store is on disk, and new unless one is named. */
export function hostOf(script: Script, options: LegateOptions & { capacity?: number } = {}): Legate {
  const { capacity = 64, ...rest } = options;
  const pool = new DelegationPool({ capacity });
  const host = new Legate({ model: modelOf(script), store: newStore(), pool, ...rest });
  hosts.push(host);
  return host;
}

export async function disposeHosts(): Promise<void> {
  await Promise.all(hosts.splice(0).map((host) => host.dispose()));
}

export async function cpuUsEach(units: number, work: () => Promise<unknown>): Promise<number> {
  const before = cpuMs();
  await work();
  return ((cpuMs() - before) * 1000) / units;
}

/** Leaves out the opening of the store. */
export async function timeHost(host: Legate, units: number, work: () => Promise<unknown>): Promise<number> {
  await host.listRuns();
  return cpuUsEach(units, work);
}

export function times<Item>(count: number, make: (index: number) => Item): Item[] {
  return Array.from({ length: count }, (_, index) => make(index));
}

export function atOnce<Item>(count: number, make: (index: number) => Promise<Item>): Promise<Item[]> {
  return Promise.all(times(count, make));
}

export async function inTurn<Item>(count: number, make: (index: number) => Promise<Item>): Promise<Item[]> {
  const items: Item[] = [];
  for (let index = 0; index < count; index++) items.push(await make(index));
  return items;
}

export function fanOut(count: number, tool = agent.id, task = "Part"): Call[] {
  return times(count, (index) => [tool, { task: `${task} ${index}` }]);
}

export function spawnMany(host: Legate, count: number): ReturnType<typeof atOnce<{ workerId: string }>> {
  return atOnce(count, (index) => host.spawnDelegate({ task: `Part ${index}` }));
}

/** Opens once `arrive` has been called `count` times. */
export function barrier(count: number): { arrive(): Promise<void>; opened: Promise<void> } {
  let open: () => void;
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  const arrive = (): Promise<void> => {
    if (--count === 0) open();
    return opened;
  };
  return { arrive, opened };
}
