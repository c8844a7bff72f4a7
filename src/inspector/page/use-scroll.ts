import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

/** Where in the window each view's rows were left. What stands above them may have another height by now. */
const tops = new Map<string, number>();

/** Puts the rows of `view` back where they were when it was last shown, and starts a new view at the top. */
export function useScrollMemory(view: string | undefined): RefObject<HTMLDivElement | null> {
  const rows = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const main = rows.current?.closest("main");
    if (!main || !view) return;
    const top = (): number => rows.current?.getBoundingClientRect().top ?? 0;
    const left = tops.get(view);
    main.scrollTop = left === undefined ? 0 : main.scrollTop + top() - left;
    const remember = (): unknown => (main.scrollTop > 0 ? tops.set(view, top()) : tops.delete(view));
    main.addEventListener("scroll", remember);
    return () => main.removeEventListener("scroll", remember);
  }, [view]);
  return rows;
}

/** While `following`, keeps the end of a box in view as it grows, unless the reader has scrolled away from it. */
export function useFollow(following: boolean, page: unknown): RefObject<HTMLDivElement | null> {
  const box = useRef<HTMLDivElement>(null);
  const formerHeight = useRef(0);
  useLayoutEffect(() => {
    formerHeight.current = 0;
    box.current?.scrollTo(0, 0);
  }, [page]);
  useLayoutEffect(() => {
    if (!box.current) return;
    const { scrollTop, clientHeight, scrollHeight } = box.current;
    if (following && scrollTop + clientHeight > formerHeight.current - 80) box.current.scrollTo(0, scrollHeight);
    formerHeight.current = scrollHeight;
  });
  return box;
}
