import type { RunBudget } from "legate";
import type { RunView } from "legate/inspector";
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { type Choice, choices } from "./choices.ts";
import { dollars, number } from "./format.ts";
import { act } from "./server.ts";
import { type Action, useAction } from "./use-action.tsx";
import { useDraft } from "./use-draft.ts";

const raise = "Raise the budget";

export function Actions({ run }: { run: RunView }): JSX.Element {
  const [chosen, setChosen] = useDraft(`form ${run.runId}`);
  const action = useAction();
  const choose = (name: string): void => {
    action.forget();
    setChosen(name);
  };
  // A form stays open after a failure, so that nothing typed is lost.
  const form: FormProps = {
    action,
    back: () => choose(""),
    submit: (work) =>
      void action.run(async () => {
        const said = await work();
        setChosen("");
        return said;
      }),
  };
  const choice = choices[chosen];
  const budget = run.budgets.find(({ spent }) => spent) ?? run.budgets.at(-1);
  if (choice) return <ChoiceForm key={chosen} name={chosen} choice={choice} run={run} {...form} />;
  if (chosen === raise && budget) return <BudgetForm budget={budget} run={run} {...form} />;

  const offered = Object.keys(choices).filter((name) => choices[name]?.offered(run));
  if (budget && run.phase !== "done" && !run.abandoned) offered.splice(run.lacksBudget ? 0 : offered.length, 0, raise);
  return (
    <>
      <div class="controls">
        {offered.map((name, index) => (
          <button
            key={name}
            type="button"
            class={index === 0 && run.phase === "paused" && !run.abandoned ? "primary" : ""}
            onClick={() => choose(name)}
          >
            {name}
          </button>
        ))}
      </div>
      {action.notice}
    </>
  );
}

interface FormProps {
  action: Action;
  back(): void;
  submit(work: () => Promise<string>): void;
}

function Form({
  action,
  back,
  submit,
  confirm,
  grave,
  work,
  children,
}: FormProps &
  Pick<Choice, "confirm" | "grave"> & { work(): Promise<string>; children: ComponentChildren }): JSX.Element {
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => form.current?.querySelector<HTMLElement>("textarea, input, [data-back]")?.focus(), []);
  const onSubmit = (event: Event): void => {
    event.preventDefault();
    submit(work);
  };
  return (
    <form class="action" ref={form} onSubmit={onSubmit}>
      {children}
      <div class="controls">
        <button type="submit" class={grave ? "primary bad" : "primary"} disabled={action.busy}>
          {confirm}
        </button>
        <button type="button" data-back onClick={back}>
          Back
        </button>
      </div>
      {action.notice}
    </form>
  );
}

function ChoiceForm({
  name,
  choice,
  run,
  ...form
}: FormProps & { name: string; choice: Choice; run: RunView }): JSX.Element {
  const [text, setText] = useDraft(`${name} ${run.runId}`);
  const work = async (): Promise<string> => {
    const said = await choice.perform(run, text);
    setText("");
    return said;
  };
  return (
    <Form {...form} confirm={choice.confirm} grave={choice.grave} work={work}>
      {choice.field && (
        <textarea
          aria-label={choice.field}
          placeholder={choice.field}
          required={choice.required}
          rows={3}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
      )}
      <p class="faint">{choice.explain(run)}</p>
    </Form>
  );
}

const measures = [
  ["maxCostUsd", "costUsd", "Dollars", dollars],
  ["maxTokens", "tokens", "Tokens", number],
  ["maxRequests", "requests", "Requests", number],
] as const;

function BudgetForm({ budget, run, ...form }: FormProps & { budget: RunBudget; run: RunView }): JSX.Element {
  const [draft, setDraft] = useDraft(`budget ${budget.runId}`);
  const typed: Record<string, string> = JSON.parse(draft || "{}");
  const work = async (): Promise<string> => {
    const given = Object.entries(typed).flatMap(([limit, text]) => (text ? [[limit, Number(text)]] : []));
    await act(["runs", budget.runId, "budget"], Object.fromEntries(given));
    setDraft("");
    return `The budget was raised.${run.phase === "paused" ? " Continue the run to use it." : ""}`;
  };
  return (
    <Form {...form} confirm="Raise it" work={work}>
      {measures.map(([limit, used, label, show]) => {
        const most = budget.limits[limit];
        return (
          most !== undefined && (
            <label key={limit}>
              {label}
              <input
                type="number"
                min={most}
                step={limit === "maxCostUsd" ? "any" : 1}
                placeholder="New limit"
                value={typed[limit] ?? ""}
                onInput={(event) => setDraft(JSON.stringify({ ...typed, [limit]: event.currentTarget.value }))}
              />
              <span class="faint">
                {show(budget.used[used])} of {show(most)} used
              </span>
            </label>
          )
        );
      })}
      <p class="faint">
        {budget.runId === run.runId
          ? "Its workers share it."
          : "It belongs to a run above, whose workers all share it."}{" "}
        A new limit counts what was used before.
      </p>
    </Form>
  );
}
