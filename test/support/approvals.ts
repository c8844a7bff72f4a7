import type { ApprovalRequest, Legate } from "legate";
import { expect } from "vitest";

/** The open requests, once there are this many. */
export async function openRequests(host: Legate, count = 1) {
  await expect.poll(() => host.listApprovals()).toHaveLength(count);
  return (await host.listApprovals()) as [ApprovalRequest, ...ApprovalRequest[]];
}

export async function approveAll(host: Legate, count = 1) {
  for (const { id } of await openRequests(host, count)) await host.resolveApproval(id, { approved: true });
}
