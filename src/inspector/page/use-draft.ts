import { useState } from "preact/hooks";

/** Like `useState` for what a person types, which then outlives a change of view and a reload of the tab. */
export function useDraft(key: string): [string, (text: string) => void] {
  const [, setLatest] = useState<object>();
  const change = (text: string): void => {
    if (text) sessionStorage.setItem(key, text);
    else sessionStorage.removeItem(key);
    setLatest({});
  };
  return [sessionStorage.getItem(key) ?? "", change];
}
