import { useEffect, useState } from "preact/hooks";

/** Data that is refreshed every second has missed several turns by then. */
const staleMs = 3500;

/** When each thing that is shown as live was last read, by this machine's clock. */
export const readings = new Map<object, number>();
/** When the inspector last answered, and how far ahead its clock was. */
let latest = { at: Date.now(), aheadMs: 0 };

export function noteAnswer(inspectorTime: number): void {
  latest = { at: Date.now(), aheadMs: inspectorTime - Date.now() };
}

function oldestReading(): number {
  return Math.min(Date.now(), ...readings.values());
}

/** The page's only clock. It moves with each answer, and stays with the oldest data once that is stale. */
export function now(): number {
  const oldest = oldestReading();
  return (Date.now() - oldest > staleMs ? oldest : latest.at) + latest.aheadMs;
}

/** How old the oldest data on the page is, or undefined while all of it is fresh. */
export function useStaleness(hasFailed: boolean): number | undefined {
  const [ageMs, setAgeMs] = useState<number>();
  useEffect(() => {
    const look = (): void => {
      const ms = Date.now() - oldestReading();
      setAgeMs(hasFailed || ms > staleMs ? Math.ceil(ms / 1000) * 1000 : undefined);
    };
    look();
    const timer = setInterval(look, 250);
    return () => clearInterval(timer);
  }, [hasFailed]);
  return ageMs;
}
