import type { RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** Longer than it takes a person to see a change and hold back a click. */
const settleMs = 800;

/** Scrolling is left out, since that is the person's own doing. */
function placeOf(element: HTMLElement | null): string {
  return element ? `${element.offsetLeft},${element.offsetTop} ${placeOf(element.offsetParent as HTMLElement)}` : "";
}

export interface Steady {
  ref: RefObject<HTMLDivElement | null>;
  /** As of the latest look. */
  steady: boolean;
  /** Looks again, as a click must. */
  isSteady(): boolean;
}

/** Whether an element has stood still for a moment. A click on one that has just come or moved was meant for another. */
export function useSteady(): Steady {
  const ref = useRef<HTMLDivElement>(null);
  const latest = useRef({ place: "", since: 0 });
  const [steady, setSteady] = useState(false);
  const isSteady = (): boolean => {
    const place = placeOf(ref.current);
    if (place !== latest.current.place) latest.current = { place, since: performance.now() };
    const hasSettled = performance.now() - latest.current.since >= settleMs;
    setSteady(hasSettled);
    return hasSettled;
  };
  useLayoutEffect(() => {
    const timer = setInterval(isSteady, 100);
    return () => clearInterval(timer);
  }, []);
  return { ref, steady, isSteady };
}
