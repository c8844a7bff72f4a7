const anchors: Record<string, string> = { "\\A": "^", "\\Z": "$", "\\z": "$" };

/** JSON Schema's patterns are in Unicode mode, which refuses spellings that Python and Go accept. */
export function unicodePattern(pattern: string): RegExp {
  const source = pattern.replace(
    /\\[pPu]\{[\w=]+\}|\{\d+,?\d*\}|\\[wds]-|\(\?P<|\\[\dA-Za-z]|\\?([ -/:-@[-`{-~])/g,
    (token, mark) => {
      if (token === "(?P<") return "(?<";
      if (/^\\[wds]-$/.test(token)) return `${token.slice(0, 2)}\\x2d`;
      const literal = mark !== undefined && (token !== mark || "{}".includes(mark));
      return literal ? `\\x${mark.charCodeAt(0).toString(16)}` : (anchors[token] ?? token);
    },
  );
  try {
    return new RegExp(source, "u");
  } catch (cause) {
    throw new Error(`its pattern ${JSON.stringify(pattern)} is not a JavaScript regular expression`, { cause });
  }
}
