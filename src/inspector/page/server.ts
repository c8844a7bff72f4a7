import { useEffect, useState } from "preact/hooks";

type Query = Record<string, string | number | boolean | undefined>;

class RequestFailure extends Error {
  /** 0 when the server did not answer. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

const token = new URLSearchParams(location.search).get("token") ?? "";
const pollMs = { inView: 1000, hidden: 15_000 };
/** Fires after every action, so that its effect shows at once. */
const changes = new EventTarget();

export function queryOf(query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  return new URLSearchParams(given.map(([key, value]) => [key, String(value)])).toString();
}

export function pathOf(parts: string[], query: Query = {}): string {
  return `/api/${parts.map(encodeURIComponent).join("/")}?${queryOf(query)}`;
}

async function request<Data>(path: string, init: RequestInit): Promise<Data> {
  const response = await fetch(path, { ...init, headers: { Authorization: `Bearer ${token}` } }).catch(() => {
    throw new RequestFailure(0, "The inspector is not answering.");
  });
  const body = await response.json();
  if (!response.ok) throw new RequestFailure(response.status, body.error);
  return body;
}

export function act<Data>(parts: string[], body: object = {}): Promise<Data> {
  return request<Data>(pathOf(parts), { method: "POST", body: JSON.stringify(body) }).finally(() =>
    changes.dispatchEvent(new Event("change")),
  );
}

export interface Loaded<Data> {
  /** The latest that arrived, which stays while the next is on its way. */
  data?: Data;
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
      const next = await request<Data>(path, { signal }).then(
        (data): Loaded<Data> => ({ data }),
        (failure): Loaded<Data> => ({ failure }),
      );
      if (signal.aborted) return;
      setLoaded((last) => ({ data: last.data, ...next }));
      // A slow store is asked less often, so that watching never keeps it busy.
      const delay = Math.max(document.hidden ? pollMs.hidden : pollMs.inView, (Date.now() - startedAt) * 4);
      if (live || next.failure?.status === 0) timer = window.setTimeout(read, delay);
    };
    const mounted = new AbortController();
    if (live) {
      changes.addEventListener("change", read, mounted);
      document.addEventListener("visibilitychange", read, mounted);
    }
    void read();
    return () => {
      mounted.abort();
      stop();
    };
  }, [path, live]);
  return loaded;
}
