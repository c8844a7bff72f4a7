// A scripted model that llama.cpp runs like any other. It is not trained, and understands nothing.
//
// Its one block has no weights and its embeddings are the identity, so the next token depends on the last one alone,
// and the output matrix is a table of which token follows which. The chat template picks a rule by ending the prompt
// with that rule's cue token. Any other text takes a token for each byte.
import { gguf, type Tensor, value } from "./gguf.ts";

export interface Rule {
  /** Text to find in the last message. The first rule that finds its text answers. */
  when: string;
  /** The reply, one token for each phrase. No phrase may occur twice in a script. */
  say: string[];
}

export function toolCall(name: string, input: object): string {
  return `<tool_call>\n${JSON.stringify({ name, arguments: input })}\n</tool_call>`;
}

const tokenTypes = { normal: 1, unknown: 2, control: 3, userDefined: 4, byte: 6 };
const end = "<|end|>";
const cueOf = (rule: number): string => `<|cue-${rule}|>`;

function chatTemplate(rules: Rule[]): string {
  const cues = rules.map(
    ({ when }, rule) => `{% ${rule === 0 ? "if" : "elif"} ${JSON.stringify(when)} in last %}${cueOf(rule)}`,
  );
  return [
    "{% if tools %}Tools:{% for tool in tools %} {{ tool.function.name }}{% endfor %}{% endif %}",
    "{% for message in messages %}[{{ message.role }}]{{ message.content or '' }}",
    "{% for call in message.tool_calls or [] %}",
    '<tool_call>\n{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}\n</tool_call>',
    `{% endfor %}${end}{% endfor %}`,
    `{% if add_generation_prompt %}[assistant]{% set last = messages[-1].content or '' %}${cues.join("")}{% endif %}`,
    "{% endif %}",
  ].join("");
}

export function scriptedModel(rules: Rule[]): Buffer {
  const chains = rules.map(({ say }, rule) => [cueOf(rule), ...say]);
  const bytes = Array.from({ length: 256 }, (_, byte) => `<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`);
  const vocabulary = [
    { text: "<unk>", type: tokenTypes.unknown },
    { text: "<s>", type: tokenTypes.control },
    { text: end, type: tokenTypes.control },
    // The tokenizer's sign for a space.
    { text: "▁", type: tokenTypes.normal },
    ...bytes.map((text) => ({ text, type: tokenTypes.byte })),
    ...chains.flat().map((text) => ({ text, type: tokenTypes.userDefined })),
  ];
  const tokens = vocabulary.map(({ text }) => text);
  const successors = new Map(chains.flatMap((chain) => chain.map((text, index) => [text, chain[index + 1]])));

  const width = tokens.length;
  const headWidth = 32;
  const zeros = (name: string, ...shape: number[]): Tensor => ({
    name: `${name}.weight`,
    shape,
    values: new Float32Array(shape.reduce((size, length) => size * length)),
  });
  const embeddings = zeros("token_embd", width, width);
  const output = zeros("output", width, width);
  for (const [id, text] of tokens.entries()) {
    embeddings.values[id * width + id] = 1;
    output.values[tokens.indexOf(successors.get(text) ?? end) * width + id] = 10;
  }
  const norms = ["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"].map((name) => zeros(name, width));
  for (const norm of norms) norm.values.fill(1);
  const block = [
    ...["attn_q", "attn_k", "attn_v", "ffn_gate", "ffn_up"].map((name) => zeros(`blk.0.${name}`, width, headWidth)),
    ...["attn_output", "ffn_down"].map((name) => zeros(`blk.0.${name}`, headWidth, width)),
  ];

  const metadata = {
    "general.architecture": value.text("llama"),
    "general.name": value.text("scripted"),
    "llama.context_length": value.count(32_768),
    "llama.embedding_length": value.count(width),
    "llama.block_count": value.count(1),
    "llama.feed_forward_length": value.count(headWidth),
    "llama.attention.head_count": value.count(1),
    "llama.attention.key_length": value.count(headWidth),
    "llama.attention.value_length": value.count(headWidth),
    "llama.attention.layer_norm_rms_epsilon": value.float(1e-6),
    "llama.rope.dimension_count": value.count(headWidth),
    "tokenizer.chat_template": value.text(chatTemplate(rules)),
    "tokenizer.ggml.model": value.text("llama"),
    "tokenizer.ggml.tokens": value.list(tokens.map(value.text)),
    "tokenizer.ggml.token_type": value.list(vocabulary.map(({ type }) => value.integer(type))),
    "tokenizer.ggml.eos_token_id": value.count(tokens.indexOf(end)),
    "tokenizer.ggml.add_space_prefix": value.flag(false),
  };
  return gguf(metadata, [embeddings, output, ...norms, ...block]);
}
