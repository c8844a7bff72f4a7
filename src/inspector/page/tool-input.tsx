import type { JSX } from "preact";
import { changedLines, spelledOut } from "./shared.ts";

/** An edit replaces one passage, so all between the lines that both texts begin and end with counts as changed. */
function Diff({ oldText, newText }: { oldText: string; newText: string }): JSX.Element {
  const { opening, removed, added, closing } = changedLines(oldText, newText);
  const signed = (sign: string, lines: string[], tone?: string): JSX.Element | false =>
    lines.length > 0 && <span class={tone}>{spelledOut(lines.map((line) => `${sign} ${line}`).join("\n"))}</span>;
  return (
    <pre class="diff">
      {signed(" ", opening)}
      {signed("-", removed, "bad")}
      {signed("+", added, "good")}
      {signed(" ", closing)}
    </pre>
  );
}

/** A unified diff. Neighbouring lines of one sign share an element, so a long one stays light. */
export function Patch({ text }: { text: string }): JSX.Element {
  const tones: Record<string, string> = { "+": "good", "-": "bad" };
  const stretches =
    text.replaceAll("\r\n", "\n").match(/^(?:\+[^\n]*\n?)+|^(?:-[^\n]*\n?)+|^(?:[^+\n-][^\n]*\n?)+/gm) ?? [];
  return (
    <pre class="diff">
      {stretches.map((lines, index) => (
        <span key={index} class={tones[lines.charAt(0)]}>
          {spelledOut(lines.replace(/\n$/, ""))}
        </span>
      ))}
    </pre>
  );
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function isEdit(value: unknown): value is { oldText: string; newText: string } {
  return isRecord(value) && typeof value.oldText === "string" && typeof value.newText === "string";
}

/** The whole input of a call: a command or a text as it would run or read, an edit as a diff, and the rest as JSON. */
export function ToolInput({ input }: { input: unknown }): JSX.Element {
  if (!isRecord(input)) return <Value name="" value={input} />;
  const fields = Object.entries(input).filter(([name]) => !isEdit(input) || !/^(old|new)Text$/.test(name));
  return (
    <div class="input">
      {fields.map(([name, value]) => (
        <div key={name} class="field">
          <code class="faint">{spelledOut(name)}</code>
          <Value name={name} value={value} />
        </div>
      ))}
      {isEdit(input) && <Diff oldText={input.oldText} newText={input.newText} />}
    </div>
  );
}

function Value({ name, value }: { name: string; value: unknown }): JSX.Element {
  if (Array.isArray(value) && value.some(isEdit)) {
    return (
      <div class="input">
        {value.map((edit, index) => (
          <ToolInput key={index} input={edit} />
        ))}
      </div>
    );
  }
  // A plain word keeps its quotes, which tell "5" from 5.
  const isText = typeof value === "string" && (name === "command" || /["\\\n]/.test(value));
  return <pre class={isText ? "text" : ""}>{spelledOut(isText ? value : (JSON.stringify(value, null, 2) ?? ""))}</pre>;
}

/** Lays out JSON, unless reading it would change what it says, as it does for a very large number or a repeated key. */
export function ToolText({ text, isCall }: { text: string; isCall: boolean }): JSX.Element {
  try {
    const value = JSON.parse(text);
    const squeezed = (json: string): string => json.replace(/\s/g, "");
    if (squeezed(JSON.stringify(value)) === squeezed(text))
      return isCall ? (
        <ToolInput input={value} />
      ) : (
        <pre>{text.length > 80 ? JSON.stringify(value, null, 2) : text}</pre>
      );
  } catch {
    // It is plain text.
  }
  return <pre>{text}</pre>;
}
