import type { JSX } from "preact";
import { useState } from "preact/hooks";

export interface Action {
  busy: boolean;
  /** What came of the latest one. */
  notice: JSX.Element | undefined;
  /** `work` gives the words to show when it succeeds. */
  run(work: () => Promise<string>): Promise<void>;
  /** Takes the notice away. */
  forget(): void;
}

export function useAction(): Action {
  const [state, setState] = useState<{ busy?: true; failed?: true; text?: string }>({});
  return {
    busy: !!state.busy,
    notice: state.text ? (
      <p class={`notice ${state.failed ? "bad" : "model"}`} role="alert">
        {state.text}
      </p>
    ) : undefined,
    forget: () => setState({}),
    async run(work) {
      setState({ busy: true });
      try {
        setState({ text: await work() });
      } catch (error) {
        setState({ failed: true, text: (error as Error).message });
      }
    },
  };
}
