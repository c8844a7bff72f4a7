import { type Finding, type Probe, type ProbeContext, plainCall, registerProbeTool, rounds } from "../check/probes.ts";
import { exitCodes } from "../exit.ts";
import type { ListingFlags, ModelFlags, ReasoningFlags } from "../flags.ts";
import { newHost } from "../hosts/build.ts";
import { loadConfig } from "../hosts/config.ts";
import { modelOf } from "../hosts/models.ts";
import { errorText } from "../terminal/errors.ts";
import { elapsed, spend, totalOf } from "../terminal/figures.ts";
import { type Color, stderr, stdout } from "../terminal/output.ts";
import { safeLine } from "../terminal/text.ts";

const looks: Record<Finding["verdict"], [mark: string, color: Color]> = {
  works: ["✓", "green"],
  lacking: ["!", "yellow"],
  fails: ["✗", "red"],
};

export async function check({
  timeout = 55_000,
  ...flags
}: ModelFlags & ListingFlags & ReasoningFlags & { timeout?: number }): Promise<number> {
  const model = modelOf(flags);
  const host = await (flags.config ? loadConfig(flags.config) : newHost({ ...flags, model, store: ":memory:" }));
  try {
    registerProbeTool(host);
    host.registerDelegationTools();
    const sessionId = `check-${crypto.randomUUID()}`;
    const context: ProbeContext = {
      host,
      turn: {
        sessionId,
        reasoning: flags.reasoning,
        model: flags.config && model,
        abortSignal: AbortSignal.timeout(timeout),
      },
    };
    const report = async (probe: Probe): Promise<Finding[]> => {
      const findings = await attempt(probe, context, timeout);
      if (!flags.json) stdout.print(findings.flatMap(describe));
      return findings;
    };

    stderr.print(`Trying ${safeLine(model ?? "the host's model")} with about a dozen small requests.`);
    const findings = await report(plainCall);
    const isReachable = findings[0]?.verdict === "works";
    for (const probes of isReachable ? rounds : []) findings.push(...(await Promise.all(probes.map(report))).flat());

    const usage = totalOf((await host.listRuns({ sessionId })).map((run) => run.ownUsage));
    if (flags.json) stdout.json({ model, findings, usage });
    else stdout.print(stdout.paint("dim", `Total: ${spend(usage)}`));
    if (!isReachable) return exitCodes.failed;
    return findings.some(({ verdict }) => verdict === "fails") ? exitCodes.partial : exitCodes.completed;
  } finally {
    await host.dispose();
  }
}

async function attempt(probe: Probe, context: ProbeContext, timeout: number): Promise<Finding[]> {
  const failed = (detail: string, advice?: string): Finding[] => [
    { name: probe.name, verdict: "fails", detail, advice },
  ];
  const outOfTime = (): Finding[] =>
    failed(`no answer within ${elapsed(timeout)}`, "If the model is only slow, check again with a longer --timeout.");
  try {
    const findings = await probe.run(context);
    return context.turn.abortSignal?.aborted ? outOfTime() : findings;
  } catch (error) {
    if (context.turn.abortSignal?.aborted) return outOfTime();
    return failed(errorText(Object(error).message), probe.advice);
  }
}

function describe({ name, verdict, detail, advice }: Finding): string[] {
  const [mark, color] = looks[verdict];
  const line = `${stdout.paint(color, mark)} ${name.padEnd(15)} ${safeLine(detail, 600)}`;
  return advice ? [line, `  ${"".padEnd(15)} ${stdout.paint("bold", advice)}`] : [line];
}
