import type { StoreProvider } from "legate";
import { onTestFinished } from "vitest";
import { latch } from "../support/fixture.ts";

/** A real store that a test can hold up once, `before` or `after` the operation of some name. */
export function holdable(provider: StoreProvider) {
  const holds = new Map<string, () => Promise<void>>();
  let underWay = 0;

  function holdAt(point: string) {
    const [reached, gate] = [latch(), latch()];
    holds.set(point, () => {
      holds.delete(point);
      reached.open();
      return gate.opened;
    });
    onTestFinished(() => gate.open());
    return { reached: reached.opened, release: gate.open };
  }

  const store: StoreProvider = {
    connect(client) {
      const real = provider.connect(client);
      const held =
        (method: "read" | "write"): typeof real.read =>
        async (operation, ...args) => {
          underWay++;
          try {
            await holds.get(`before ${operation.name}`)?.();
            const result = await real[method](operation, ...args);
            await holds.get(`after ${operation.name}`)?.();
            return result;
          } finally {
            underWay--;
          }
        };
      return { fleet: real.fleet, read: held("read"), write: held("write"), close: () => real.close() };
    },
  };
  return { store, holdAt, underWay: () => underWay };
}
