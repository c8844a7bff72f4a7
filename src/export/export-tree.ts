import { baseIn, type JournalEntry, specIn } from "../core/entries.ts";
import type { ToolDescription } from "../core/model.ts";
import { askedIn, type ExportedRun, type ExportedTree } from "../core/recording.ts";
import type { Base, RunSpec } from "../core/run.ts";
import { secretsIn } from "../core/secrets.ts";
import type { Store } from "../core/store.ts";
import { RunState } from "../loop/state.ts";
import type { Binder } from "../runs/bindings/binder.ts";
import { foldChain } from "../runs/execute/folds.ts";
import { settledRequests } from "../store/activity.ts";
import { readBases, readJournal } from "../store/entries.ts";
import { listRuns, type RunInfo } from "../store/queries.ts";
import { callsOf } from "./calls.ts";
import { StoredFiles } from "./files.ts";
import { redact } from "./redact.ts";

/** Exports `root` and all the runs below it. Tool contexts and what providers want back are left out whole. */
export async function exportTree(store: Store, { catalog, hostContext }: Binder, root: RunInfo): Promise<ExportedTree> {
  const files = new StoredFiles(store);
  const tools = new Map<string, number>();
  const placeOf = (tool: ToolDescription): number => {
    const json = JSON.stringify(tool);
    return tools.get(json) ?? tools.set(json, tools.size).size - 1;
  };
  // Forks share a base, which is folded once for them all.
  const baseStates = new Map<string, RunState | undefined>();
  const baseState = async (base: Base, entries: JournalEntry[]): Promise<RunState | undefined> => {
    const key = `${base.runId} ${base.entries}`;
    if (!baseStates.has(key)) {
      const journals = await store.read(readBases, entries);
      const latest = journals.pop();
      baseStates.set(key, latest && foldChain(journals, latest).state);
    }
    return baseStates.get(key);
  };
  const secrets = new Set([...secretsIn(process.env), ...secretsIn(hostContext.given)]);
  const runs = new Map<string | undefined, ExportedRun>();
  const replies: ExportedTree["replies"] = [];
  let top: RunState | undefined;
  for (const info of (await store.read(listRuns, undefined, { treeId: root.treeId })).reverse()) {
    const { runId, workerId, agentId } = info;
    if (runId !== root.runId && !runs.has(info.parentRunId)) continue;
    const entries = await store.read(readJournal, runId);
    const spec = specIn(entries);
    const state = new RunState(spec);
    // A summary hides the base from later calls, and the earlier calls still need it.
    const opening = entries.filter(({ type }) => type !== "summary");
    const base = baseIn(opening);
    const inherited = base && (await baseState(base, opening));
    if (inherited) state.inherit(inherited, base);
    for (const { request, decision } of await store.read(settledRequests, runId))
      replies.push({ asked: askedIn(request), ...decision });
    top ??= state;
    // The store has only the names of tools, so their descriptions are this host's.
    const toolbox = spec.tools.every((name) => catalog.get(name)) ? await catalog.toolbox(spec) : undefined;
    // Format 1 stored some that are now kept out.
    for (const secret of secretsIn(spec.context)) secrets.add(secret);
    runs.set(runId, {
      ...{ runId, workerId, agentId, task: spec.task, system: spec.system ?? "" },
      systemGoesOn: !toolbox || toolbox.lifecycles.some(({ instructions }) => instructions) || undefined,
      tools: toolbox?.descriptions.map(placeOf),
      calls: await callsOf(state, entries, root.createdAt, files),
    });
  }
  const known = [...secrets].sort((a, b) => b.length - a.length);
  // Workers repeat one another's instructions and tasks.
  const cleaned = new Map<string, string>();
  const clean = (text: string): string => {
    if (!cleaned.has(text)) cleaned.set(text, redact(text, known));
    return cleaned.get(text) as string;
  };
  const result = top?.outcome && { status: top.outcome.status, content: top.outcome.content };
  const said = { result, replies, tools: [...tools.keys()].map((json) => JSON.parse(json)), runs: [...runs.values()] };
  return {
    format: 1,
    input: await inputOf(top?.spec, files, clean),
    ...JSON.parse(JSON.stringify(said, (_, value) => (typeof value === "string" ? clean(value) : value))),
  };
}

async function inputOf(
  spec: RunSpec | undefined,
  files: StoredFiles,
  clean: (text: string) => string,
): Promise<ExportedTree["input"]> {
  if (!spec?.input) return clean(spec?.task ?? "");
  return Promise.all(
    spec.input.map((part) => (part.type === "text" ? { ...part, text: clean(part.text) } : files.asInput(part, clean))),
  );
}
