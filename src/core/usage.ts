export interface Usage {
  input: number;
  output: number;
  total: number;
  cachedInput: number;
  /** Every request sent, failed ones included. */
  requests: number;
  /** Present when a model with a price was used, and then for those models alone. */
  costUsd?: number;
}

export function noUsage(): Usage {
  return { input: 0, output: 0, total: 0, cachedInput: 0, requests: 0 };
}

export function addUsage(sum: Usage, more: Usage): void {
  sum.input += more.input;
  sum.output += more.output;
  sum.total += more.total;
  sum.cachedInput += more.cachedInput;
  sum.requests += more.requests;
  if (more.costUsd !== undefined) sum.costUsd = (sum.costUsd ?? 0) + more.costUsd;
}
