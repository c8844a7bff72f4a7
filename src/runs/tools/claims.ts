import { is, isKey, listOf } from "../../core/checks.ts";
import { LegateError } from "../../core/errors.ts";
import { fingerprintOf } from "../../core/json.ts";
import { oneLine } from "../../core/text.ts";
import { refusals } from "../../core/wording.ts";
import { takeClaims } from "../../store/claims.ts";
import { type Caller, callIdOf, writeFor } from "../base/caller.ts";
import { mayReach } from "../control/access.ts";

const checkResources = listOf(is.task);

/** Takes the resources for the caller's run, or for the call alone outside any run. Otherwise throws `claimed`. */
export async function claimResources(caller: Caller, resources: readonly string[]): Promise<void> {
  checkResources(resources, "The result of claims()");
  if (resources.length === 0) return;
  const { node, run, lineage } = caller;
  const names = new Map(resources.map((resource) => [isKey(resource) ? resource : fingerprintOf(resource), resource]));
  const claimant = {
    holder: run?.id ?? callIdOf(caller),
    host: node.host,
    session: lineage.rootSession,
    label: run
      ? `${run.spec.agentId}${run.workerId ? ` ${run.workerId}` : ""}: ${oneLine(run.spec.task, 200)}`
      : "a call of the host's",
    lapsesWith: node.id,
  };
  const held = await writeFor(caller, takeClaims, claimant, lineage.ancestors, [...names.keys()]);
  if (!held) return;
  const isNeighbour = await mayReach({ ...caller, isModel: true }, held.host, held.session, held.holder);
  const holder = isNeighbour ? { runId: held.holder, task: held.label } : undefined;
  throw new LegateError("claimed", refusals.claimed(names.get(held.resource) ?? held.resource, holder));
}
