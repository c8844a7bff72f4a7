import { isRecord, parseJson } from "../core/json.ts";
import { type AssistantMessage, textIn } from "../core/messages.ts";
import type { ModelRequest } from "../core/model.ts";
import { isInCode } from "./markdown.ts";

// A server that does not know a model's format, or cannot parse what the model wrote, passes its tool call on as text.

/** How each family of models opens a call. */
const openings = [
  /<\/?(\w+:)?(tool_?calls?|tool_(use|code)|function_calls?|use_mcp_tool)>/, // Qwen, GLM, Nemotron, MiniMax, Claude
  /<tools?>(?=\s*\{\s*"name":\s*"[\w-]+",\s*"arguments")|<start_function_call>|<\|action_start\|>/, // Qwen Coder, Gemma, InternLM
  /(?<=^|\n)Action: (?=[\w-]+\s+Action Input:)|✿FUNCTION✿: /, // ReAct, Qwen-Agent
  /<function(=| name=)|<(\w+:)?invoke name=/, // Llama, Qwen Coder, Claude
  /<[|｜](DSML[|｜]\w+|tool[_▁]call[\w▁]*[|｜]?|python_tag\||START_ACTION\|)>/, // DeepSeek, Kimi, Gemma, Llama, Cohere
  /\[TOOL_(CALLS?|REQUEST)\]|functools(?=\[)/, // Mistral, LM Studio, Phi
  /(<\|start\|>assistant ?)?(<\|channel\|>)?(commentary |analysis )?\bto=functions\./, // gpt-oss
];
const opening = new RegExp(openings.map(({ source }) => source).join("|"), "gi");
/** A call goes on with data, more markup, or a name and then its arguments. A sentence goes on with words. */
const callBody = /^\s*([{[<"]|[\w.:-]+ ?([{[(<>\n]|json|code))/;
const mayHoldCall = /[<{]|\w\(|\[TOOL|to=|Action Input:|✿/i;
/** A model that has seen calls summed up in a history may write such a stage direction in place of one. */
const direction =
  /^[[(*_]+(?:(?:call|invok|us|runn?|execut)(?:e|ing|ed)?(?: the)?(?: tool| function)?|(?:tool|function)(?:[ _](?:call|use))?):? [`'"]?([\w-]+)(?![\w-])[^\n]*[\])*_][.…]*$/i;
/** A call with no arguments, which could as well be data. */
const onlyName = /^(?:```\w*\s*)?(?:\[\s*)?\{\s*"(?:name|tool|tool_name|function)"\s*:\s*"([\w-]+)"\s*\}[\s\]`]*$/;
const callEnd = /[>}\])]$/;
const intent = /\b(I['’]ll|I will|I need to|I['’]m going to|let me|let['’]s)\b[^\n]*$/i;
/** Each opening costs a pass over the text, and a reply that has more than these is about them. */
const mostOpenings = 20;

/** Whether a reply that made no call has one in its text, as against only showing or discussing one. */
export function writesCallAsText({ text, toolCalls }: AssistantMessage, request: ModelRequest): boolean {
  if (toolCalls.length > 0 || request.tools.length === 0) return false;
  const names = request.tools.map(({ name }) => name);
  const said = text.trim();
  if (endsInDirection(said, names)) return true;
  if (!mayHoldCall.test(said)) return false;
  if (hasMarkedCall(said, names) || isBareCall(said, names)) return true;
  if (names.includes(onlyName.exec(said)?.[1] as string)) return !asksForJson(request);

  const start = said.endsWith("\n```") ? said.lastIndexOf("```", said.length - 4) : -1;
  if (start < 0) return false;
  const [, language, code = ""] = /^```(\w*)(.*)```$/s.exec(said.slice(start)) ?? [];
  const lead = said.slice(0, start).trim();
  const isCall = isBareCall(code.trim(), names) || (hasMarkedCall(code.trim(), names) && namesOneOf(code, names));
  return isCall && (lead === "" || language === "tool_code" || intent.test(lead.slice(-200)));
}

function hasMarkedCall(text: string, names: string[]): boolean {
  if (text.search(opening) < 0) return false;
  let looked = 0;
  for (const { index, 0: marker } of text.matchAll(opening)) {
    if (looked++ === mostOpenings) break;
    const body = text.slice(index + marker.length, index + marker.length + 200);
    // A server may have taken the opening tag away, and left the closing one.
    if (marker.startsWith("</")) {
      if (isBareCall(text.slice(0, index).trim(), names)) return true;
    } else if (callBody.test(body) && !isInCode(text, index)) {
      const startsLine = index === 0 || text[index - 1] === "\n";
      const startsSentence = /[.!…] +$/.test(text.slice(Math.max(0, index - 4), index));
      const standsApart = startsLine || startsSentence || callEnd.test(text);
      if (namesOneOf(body, names) ? standsApart : index === 0) return true;
    }
  }
  return false;
}

function asksForJson({ system = "", messages }: ModelRequest): boolean {
  const asked = messages.filter((message) => message.role === "user").map(textIn);
  return [system, ...asked].some((text) => /json|\{\s*"/i.test(text));
}

function endsInDirection(text: string, names: string[]): boolean {
  const lastLine = text.slice(text.lastIndexOf("\n") + 1);
  const [, name = ""] = direction.exec(lastLine) ?? [];
  if (!names.includes(name)) return false;
  // After an answer, the same words may only say where that came from.
  const lead = text.slice(0, -lastLine.length).trim();
  return lead === "" || intent.test(lead.slice(-200));
}

/** Whether the whole text is a call of one of the tools: as JSON, in Python's style, or as an element of its name. */
function isBareCall(text: string, names: string[]): boolean {
  const [, called, element] =
    /^(?:\[|print\(|call:)?(?:(?:functions|default_api)\.)?([\w-]+)[({]|^<([\w-]+)[\s/>]/.exec(text) ?? [];
  if (called ?? element) return names.includes((called ?? element) as string) && callEnd.test(text);
  const lastLine = text.slice(text.lastIndexOf("\n") + 1);
  const lead = text.slice(0, -lastLine.length).trim();
  const mayEndInCall = lead.startsWith("{") || intent.test(lead.slice(-200));
  // Llama writes several calls on one line.
  const [firstCall = ""] = text.split(/(?<=\}); *(?=\{)/, 1);
  return [text, mayEndInCall ? lastLine : firstCall].some(
    (json) => /^[{[]/.test(json) && isJsonCall(parseJson(json), names),
  );
}

function isJsonCall(value: unknown, names: string[]): boolean {
  const first: unknown = Array.isArray(value) ? value[0] : value;
  if (!isRecord(first)) return false;
  const inner = first.tool_calls ?? first.tool_call ?? first.function_call ?? first.function;
  if (typeof inner === "object" && inner !== null) return isJsonCall(inner, names);
  const name = first.name ?? first.tool ?? first.tool_name ?? first.action ?? inner;
  const hasArguments = ["arguments", "parameters", "args", "input", "action_input"].some((field) => field in first);
  // A tool's definition has a name and parameters too.
  return hasArguments && !("description" in first) && names.includes(name as string);
}

function namesOneOf(text: string, names: string[]): boolean {
  return text.split(/[^\w-]+/).some((word) => names.includes(word));
}
