/** Every figure that a workload can give. Lower is better; `compared` ones get a ratio against the best peer. */
export const metrics = {
  cpuMs: { label: "CPU ms/step", digits: 3, compared: true },
  coldCpuMs: { label: "cold CPU ms/step", digits: 3, compared: true },
  peakRssMb: { label: "peak MB", digits: 0, compared: true },
  roundMs: { label: "wall ms/round", digits: 0, compared: false },
  serverBusyPercent: { label: "server busy %", digits: 0, compared: false },
  startMs: { label: "import and construct ms", digits: 1, compared: true },
  firstAnswerMs: { label: "to first answer ms", digits: 1, compared: true },
  cancelMs: { label: "cancel ms", digits: 1, compared: true },
  coldCancelMs: { label: "cold cancel ms", digits: 1, compared: true },
  supervisorTools: { label: "supervisor's tools", digits: 0, compared: false },
  supervisorPrompt: { label: "added to its prompt", digits: 0, compared: false },
  workerTools: { label: "worker's tools", digits: 0, compared: false },
  workerPrompt: { label: "added to its prompt", digits: 0, compared: false },
  toolEnvelope: { label: "around a tool result", digits: 0, compared: false },
  answerEnvelope: { label: "around an answer", digits: 0, compared: false },
} as const;

export type Metric = keyof typeof metrics;
export type Figures = Partial<Record<Metric, number>>;

export function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = sorted.slice((sorted.length - 1) >> 1, (sorted.length >> 1) + 1);
  return sum(middle) / middle.length;
}

/** The CPU time of this process so far: user and system, on all its threads. */
export function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** The machine's monotonic clock, which can be compared between processes. */
export function clockMs(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}
