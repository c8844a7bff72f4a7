/** `/` searches, `j` and `k` (or the arrows, on a row) move between rows, and Escape goes back. */
export function onKey(event: KeyboardEvent): void {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const target = event.target as HTMLElement;
  const isTyping = target.matches("input, textarea");
  const onRow = target.matches("[data-row]") || target.matches("input[type=search]");
  const key = (onRow && { ArrowDown: "j", ArrowUp: "k" }[event.key]) || (isTyping ? "" : event.key);
  if (isTyping && event.key === "Escape") target.blur();
  else if (key === "Escape") visible("[data-back]").at(-1)?.click();
  else if (key === "/") visible("input[type=search]")[0]?.focus();
  else if (key === "j" || key === "k") {
    const rows = visible("[data-row]");
    const from = rows.includes(target) ? rows.indexOf(target) : rows.findIndex((row) => row.ariaCurrent === "true");
    rows[Math.max(0, from + (key === "j" ? 1 : -1))]?.focus();
  } else return;
  event.preventDefault();
}

function visible(selector: string): HTMLElement[] {
  return [...document.querySelectorAll<HTMLElement>(selector)].filter((element) => element.offsetParent);
}
