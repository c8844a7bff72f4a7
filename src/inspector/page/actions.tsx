import type { RunView } from "legate/inspector";
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { count, isNameless } from "./format.ts";
import { act } from "./server.ts";
import { useAction } from "./use-action.tsx";

interface Choice {
  offered(run: RunView): boolean;
  /** The label of its text box, if it has one. */
  field?: string;
  required?: true;
  explain(run: RunView): string;
  confirm: string;
  /** Gives the words that say what came of it. */
  perform(run: RunView, text: string): Promise<string>;
}

/** The inspector has no agents of its own, so a run goes on only if a process of its host takes it. */
function whoContinues({ host }: RunView): string {
  return isNameless(host)
    ? "Its host has no name, so only the process that started it can go on with it, and only while that lives."
    : `A running host named “${host}” takes it up. If there is none, it waits until one calls recover().`;
}

const choices: Record<string, Choice> = {
  Continue: {
    offered: (run) => run.phase === "paused",
    field: "Guidance (optional)",
    explain: (run) =>
      whoContinues(run) +
      (run.stopReason === "budget" ? " It will pause again unless the application has raised its budget." : ""),
    confirm: "Queue the next leg",
    async perform(run, guidance) {
      const { stopReason } = await act<RunView>(["runs", run.runId, "continue"], { guidance });
      if (stopReason === "handle-expired") throw new Error("Its handle had expired, so the run has ended.");
      return `The next leg was queued. ${whoContinues(run)}`;
    },
  },
  Steer: {
    offered: (run) => run.phase !== "done",
    field: "Message",
    required: true,
    explain: () => "The run reads this before its next model call.",
    confirm: "Send",
    async perform({ runId }, message) {
      const { delivered } = await act<{ delivered: boolean }>(["runs", runId, "steer"], { message });
      if (!delivered) throw new Error("The run ended first, and will not read the message.");
      return "The message was sent. It shows in the conversation once the run has read it.";
    },
  },
  Cancel: {
    offered: (run) => run.phase !== "done",
    explain: () => "This ends the run and the runs that it started. What they have done so far is kept.",
    confirm: "Cancel the run",
    async perform({ runId }) {
      const { cancelled } = await act<{ cancelled: number }>(["runs", runId, "cancel"]);
      return cancelled ? `Cancelled ${count(cancelled, "run")}.` : "The run had already ended.";
    },
  },
};

export function Actions({ run }: { run: RunView }): JSX.Element {
  const [chosen, setChosen] = useState("");
  const action = useAction();
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => form.current?.querySelector<HTMLElement>("textarea, [data-back]")?.focus(), [chosen]);
  const choice = choices[chosen];
  if (!choice) {
    const offered = Object.keys(choices).filter((name) => choices[name]?.offered(run));
    return (
      <>
        <div class="controls">
          {offered.map((name) => (
            <button
              key={name}
              type="button"
              class={name === "Continue" ? "primary" : ""}
              onClick={() => setChosen(name)}
            >
              {name}
            </button>
          ))}
        </div>
        {action.notice}
      </>
    );
  }

  // The form stays open after a failure, so that nothing typed is lost.
  const submit = (event: Event): void => {
    event.preventDefault();
    void action.run(async () => {
      const said = await choice.perform(run, form.current?.querySelector("textarea")?.value ?? "");
      setChosen("");
      return said;
    });
  };
  return (
    <form class="action" ref={form} onSubmit={submit}>
      {choice.field && (
        <textarea aria-label={choice.field} placeholder={choice.field} required={choice.required} rows={3} />
      )}
      <p class="faint">{choice.explain(run)}</p>
      <div class="controls">
        <button type="submit" class={chosen === "Cancel" ? "primary bad" : "primary"} disabled={action.busy}>
          {choice.confirm}
        </button>
        <button type="button" data-back onClick={() => setChosen("")}>
          Back
        </button>
      </div>
      {action.notice}
    </form>
  );
}
