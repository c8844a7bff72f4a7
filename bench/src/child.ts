import { type ChildProcess, type ForkOptions, fork } from "node:child_process";
import { once } from "node:events";

type Methods = Record<string, (...input: never[]) => unknown>;
type Call = { id: number; method: string; input: never[] };
type Answer = { id: number; value?: unknown; error?: string };

/** Offers `methods` to the parent process, and exits when the parent goes. */
export function serve(methods: Methods): void {
  process.on("disconnect", () => process.exit());
  process.on("message", async ({ id, method, input }: Call) => {
    try {
      process.send?.({ id, value: await methods[method]?.(...input) });
    } catch (error) {
      process.send?.({ id, error: String(error) });
    }
  });
}

/** A fresh Node process whose module calls `serve`. */
export class Child<Served extends Methods> {
  readonly #process: ChildProcess;
  readonly #exited: Promise<unknown>;
  readonly #waiting = new Map<number, (answer: Omit<Answer, "id">) => void>();
  #calls = 0;

  constructor(module: URL, options: ForkOptions = {}) {
    this.#process = fork(module, { execArgv: [], ...options });
    this.#process.on("message", (answer: Answer) => this.#waiting.get(answer.id)?.(answer));
    this.#exited = once(this.#process, "exit").then(([code, signal]) => {
      for (const settle of this.#waiting.values()) settle({ error: `its process ended with ${signal ?? code}` });
    });
  }

  call<Name extends keyof Served>(
    method: Name,
    ...input: Parameters<Served[Name]>
  ): Promise<Awaited<ReturnType<Served[Name]>>> {
    const id = this.#calls++;
    return new Promise((resolve, reject) => {
      this.#waiting.set(id, ({ value, error }) => (error ? reject(new Error(error)) : resolve(value as never)));
      this.#process.send({ id, method, input }, (error) => error && reject(error));
    });
  }

  async kill(): Promise<void> {
    this.#process.kill("SIGKILL");
    await this.#exited;
  }
}
