import type { RunView } from "legate/inspector";
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { amendRoute, linkTo, type Route } from "./route.ts";
import type { Loaded } from "./server.ts";
import { captionOf, type StatusText } from "./wording.ts";

/** What each tab of a run's panel is given. */
export interface TabProps {
  route: Route;
  run: RunView;
}

export function Badge({ tone, label }: Pick<StatusText, "tone" | "label">): JSX.Element {
  return <span class={`badge ${tone}`}>{label}</span>;
}

export function StatusLine(statusText: StatusText): JSX.Element {
  return (
    <p class="status-line">
      <Badge {...statusText} /> {captionOf(statusText)}
    </p>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): JSX.Element {
  return (
    <div class="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** Stands in for data that has not come, and says so when what is shown could not be refreshed. */
export function Trouble({ data, failure }: Loaded<unknown>): JSX.Element | null {
  if (failure && (failure.status !== 0 || !data)) {
    return (
      <p class="notice bad" role="alert">
        {failure.message}
      </p>
    );
  }
  return data ? null : <p class="loading">Loading…</p>;
}

export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): JSX.Element {
  const given = Object.entries(facts).filter(([, value]) => value !== undefined);
  return (
    <dl class="facts">
      {given.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** Each link is a label and where it leads, or nothing where there is no such page. */
export function Pager({
  links,
  children,
}: {
  links: Record<string, Route | false>;
  children?: ComponentChildren;
}): JSX.Element | null {
  if (!Object.values(links).some(Boolean)) return null;
  return (
    <nav class="pager" aria-label="Pages">
      <span>{children}</span>
      {Object.entries(links).map(([label, route]) => (
        <a key={label} class="button" href={route ? linkTo(route) : undefined} aria-disabled={!route}>
          {label}
        </a>
      ))}
    </nav>
  );
}

/** The links of a pager over `total` rows. */
export function pagesOf(
  offset: number,
  size: number,
  total: number,
  to: (offset: string) => Route,
): Record<string, Route | false> {
  const hasNext = offset + size < total;
  return {
    First: offset > 0 && to("0"),
    Previous: offset > 0 && to(String(Math.max(0, offset - size))),
    Next: hasNext && to(String(offset + size)),
    Last: hasNext && to(String(total - 1 - ((total - 1) % size))),
  };
}

const typingMs = 200;

export function SearchBox({
  label,
  value = "",
  change,
}: {
  label: string;
  value?: string;
  change(text: string): Route;
}): JSX.Element {
  const input = useRef<HTMLInputElement>(null);
  const timer = useRef<number | undefined>(undefined);
  // The route lags behind the typing, and must not overwrite it.
  useEffect(() => {
    if (input.current && timer.current === undefined) input.current.value = value;
  }, [value]);
  useEffect(() => () => clearTimeout(timer.current), []);
  const onInput = (): void => {
    clearTimeout(timer.current);
    timer.current = window.setTimeout(() => {
      timer.current = undefined;
      amendRoute(change(input.current?.value ?? ""));
    }, typingMs);
  };
  return <input ref={input} type="search" placeholder={label} aria-label={label} onInput={onInput} />;
}
