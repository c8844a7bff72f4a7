import { invalid } from "../core/checks.ts";
import { defaultSession } from "../core/session.ts";
import { cancelWhole } from "../runs/control/cancel.ts";
import type { RecoveryPorts } from "../runs/recovery/ports.ts";
import { othersSession } from "../runs/start/host-caller.ts";
import { deleteAccount } from "../store/accounts.ts";
import { eraseAccountScope, eraseRuns, eraseSession, type Owner, openRunsOf, sessionsOf } from "../store/erasure.ts";
import { accountOf } from "../store/sessions.ts";

/** What to erase: a session, or a whole account. With both, the session must be that account's. */
export interface ErasureRequest {
  account?: string;
  sessionId?: string;
}

export async function erase(ports: RecoveryPorts, { account, sessionId }: ErasureRequest): Promise<void> {
  const { store, host } = ports.node;
  if (sessionId === defaultSession)
    throw invalid("The default session is shared, so it cannot be erased. Erase an account, or prune.");
  if (sessionId !== undefined) {
    const owner = await store.read(accountOf, host, sessionId);
    if (account !== undefined && owner !== undefined && owner !== account) throw othersSession(sessionId);
    await eraseWholeSession(ports, sessionId);
  } else if (account !== undefined) {
    await eraseAllRuns(ports, ["account", account]);
    for (const session of await store.read(sessionsOf, host, account)) await eraseWholeSession(ports, session);
    await store.write(eraseAccountScope, host, account);
    await store.write(deleteAccount, host, account);
  } else throw invalid("erase takes an account or a sessionId.");
  // Even if nothing was left, since a crash may have come between an earlier erasure and its scrub.
  await store.scrub?.();
}

async function eraseWholeSession(ports: RecoveryPorts, session: string): Promise<void> {
  const { store, host } = ports.node;
  do await eraseAllRuns(ports, ["session", session]);
  while (!(await store.write(eraseSession, host, session)));
}

async function eraseAllRuns(ports: RecoveryPorts, owner: Owner): Promise<void> {
  const { store, host } = ports.node;
  // Before each batch, since a call or a wake may have started a run meanwhile.
  do
    await Promise.all((await store.read(openRunsOf, host, owner)).map((runId) => cancelWhole(ports, runId, "aborted")));
  while (await store.write(eraseRuns, host, owner));
}
