import { useEffect, useState } from "preact/hooks";
import { noteAnswer, readings } from "./freshness.ts";

export type Query = Record<string, string | number | boolean | undefined>;

class RequestFailure extends Error {
  /** 0 when the server did not answer. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }

  /** Whether the inspector or its store is out of reach, as against an answer of "no". */
  get isOutage(): boolean {
    return this.status === 0 || this.status >= 500;
  }
}

const token = new URLSearchParams(location.search).get("token") ?? "";
const pollMs = { inView: 1000, slowStore: 2000, hidden: 15_000 };
/** A connection may die without a word, and only a new one finds out that the other end is back. */
const patienceMs = 10_000;
/** Fires after every action, so that its effect shows at once. */
const changes = new EventTarget();

export function queryOf(query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  return new URLSearchParams(given.map(([key, value]) => [key, String(value)])).toString();
}

export function pathOf(parts: string[], query: Query = {}): string {
  return `/api/${parts.map(encodeURIComponent).join("/")}?${queryOf(query)}`;
}

/** For a picture or a download, which cannot send a header. */
export function addressOf(parts: string[]): string {
  return pathOf(parts, { token });
}

async function request<Data>(path: string, init: RequestInit, expected: number[] = []): Promise<Data> {
  const unanswered = (): never => {
    throw new RequestFailure(0, "The inspector or its store is not answering.");
  };
  const response = await fetch(path, { ...init, headers: { Authorization: `Bearer ${token}` } }).catch(unanswered);
  const body = await response.json().catch(unanswered);
  if (!response.ok && !expected.includes(response.status)) throw new RequestFailure(response.status, body.error);
  noteAnswer(Number(response.headers.get("Legate-Time")));
  return body;
}

/** `expected` are the statuses of refusals whose body is an answer too. */
export function act<Data>(parts: string[], body: object = {}, expected?: number[]): Promise<Data> {
  return request<Data>(pathOf(parts), { method: "POST", body: JSON.stringify(body) }, expected).finally(() =>
    changes.dispatchEvent(new Event("change")),
  );
}

export interface Loaded<Data> {
  /** The latest that arrived, which stays while the next is on its way. */
  data?: Data;
  /** Where `data` came from. */
  path?: string;
  failure?: RequestFailure;
}

/** Reads `path`, and if it is `live`, keeps reading it. */
export function useData<Data>(path: string | undefined, live = true): Loaded<Data> {
  const [loaded, setLoaded] = useState<Loaded<Data>>({});
  useEffect(() => {
    if (!path) return;
    let timer: number | undefined;
    let reading = new AbortController();
    const stop = (): void => {
      clearTimeout(timer);
      reading.abort();
    };
    const read = async (): Promise<void> => {
      stop();
      reading = new AbortController();
      const { signal } = reading;
      const startedAt = Date.now();
      const next = await request<Data>(path, {
        signal: AbortSignal.any([signal, AbortSignal.timeout(patienceMs)]),
      }).then(
        (data): Loaded<Data> => ({ data, path }),
        (failure): Loaded<Data> => ({ failure }),
      );
      if (signal.aborted) return;
      const isOutage = next.failure?.isOutage;
      if (live && !isOutage) readings.set(mounted, Date.now());
      // What the store no longer has is not left on show.
      setLoaded((last) => (isOutage ? { ...last, ...next } : next));
      // A slow store is asked less often, so that watching does not keep it busy.
      const delay = Math.min(Math.max(pollMs.inView, (Date.now() - startedAt) * 4), pollMs.slowStore);
      if (live || isOutage) timer = window.setTimeout(read, document.hidden ? pollMs.hidden : delay);
    };
    const mounted = new AbortController();
    if (live) {
      readings.set(mounted, Date.now());
      changes.addEventListener("change", read, mounted);
      document.addEventListener("visibilitychange", read, mounted);
    }
    void read();
    return () => {
      readings.delete(mounted);
      mounted.abort();
      stop();
    };
  }, [path, live]);
  return loaded;
}
