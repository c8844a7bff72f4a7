/** JSON in which each lone surrogate is U+FFFD. `JSON.stringify` escapes them, and providers then refuse the request. */
export function wellFormedJson(value: unknown): string {
  const json = JSON.stringify(value);
  if (!json.includes("\\ud")) return json;
  return json.replace(/\\\\|\\ud[89a-f]../g, (found) => (found === "\\\\" ? found : "\ufffd"));
}
