import type { InspectorStatus } from "legate/inspector";
import type { JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { duration, number } from "./format.ts";
import { useStaleness } from "./freshness.ts";
import { linkTo } from "./route.ts";
import type { Loaded } from "./server.ts";

const counters = [
  ["working", "running", "model", "In a model call or a tool"],
  ["waiting", "waiting", "waiting", "Waiting on other runs, a person, a rate limit or a budget"],
  ["queued", "queued", "queued", "In line for a slot"],
  ["paused", "paused", "paused", "Waiting to be continued"],
  ["orphaned", "interrupted", "warn", "Unfinished, with no living process behind them"],
  ["approvalCount", "for you", "approval", "Requests that wait for a person"],
] as const;

export function Header({ data, failure }: Loaded<InspectorStatus>): JSX.Element {
  return (
    <header class="top">
      <a class="brand" href={linkTo({})}>
        <img src="/icon.svg" alt="" width="22" height="22" />
        Legate
      </a>
      <nav class="counters" aria-label="Open runs">
        {data &&
          counters
            .filter(([key]) => data[key] > 0 || (key !== "orphaned" && key !== "approvalCount"))
            .map(([key, label, tone, meaning]) => (
              <a
                key={key}
                class={`counter ${data[key] ? tone : "idle"}`}
                title={meaning}
                href={linkTo({ show: key === "paused" ? "Paused" : "Open" })}
              >
                <b>{number(data[key])}</b> {label}
              </a>
            ))}
        {data && <Pool {...data} />}
      </nav>
      <Freshness failure={failure} />
      <ThemeButton />
    </header>
  );
}

function Freshness({ failure }: Loaded<unknown>): JSX.Element {
  const ageMs = useStaleness(!!failure);
  return (
    <span class={`link-state ${ageMs === undefined ? "good" : "bad"}`} title={failure?.message}>
      <span role="status">{ageMs === undefined ? "Live" : "Disconnected"}</span>
      {ageMs !== undefined && ` · data is ${duration(ageMs)} old`}
    </span>
  );
}

function Pool({ slotsInUse, capacity }: InspectorStatus): JSX.Element {
  if (capacity === undefined)
    return <span class="pool">{slotsInUse ? `${number(slotsInUse)} slots in use` : "Pool idle"}</span>;
  return (
    <span class="pool">
      <span class="gauge">
        <i style={{ width: `${Math.min(1, slotsInUse / capacity) * 100}%` }} />
      </span>
      <span>
        <b>{number(slotsInUse)}</b> of {number(capacity)} slots
      </span>
    </span>
  );
}

const nextTheme = { auto: "light", light: "dark", dark: "auto" } as const;

function ThemeButton(): JSX.Element {
  const [theme, setTheme] = useState((localStorage.getItem("theme") ?? "auto") as keyof typeof nextTheme);
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem("theme", theme);
  }, [theme]);
  return (
    <button type="button" class="theme faint" onClick={() => setTheme(nextTheme[theme] ?? "auto")}>
      Theme: {theme}
    </button>
  );
}
