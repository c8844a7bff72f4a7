import { Chat, useChat } from "@ai-sdk/react";
import { DefaultChatTransport, type FileUIPart, getToolName, isToolUIPart, type UIMessage } from "ai";
import type { WorkerProgress } from "legate/server";
import { type ClipboardEvent, type SubmitEvent, useState } from "react";
import { createRoot } from "react-dom/client";

type Message = UIMessage<
  { stopReason?: string },
  { worker: WorkerProgress; steering: { text: string } },
  { ask_user: { input: { question: string; choices?: string[] }; output: string } }
>;
type MessagePart = Message["parts"][number];

const id = new URLSearchParams(location.search).get("chat") ?? "1";
const api = `/api/chat/${encodeURIComponent(id)}`;
const stored = await fetch(api);

const chat: Chat<Message> = new Chat<Message>({
  id,
  messages: stored.ok ? await stored.json() : [],
  transport: new DefaultChatTransport({
    // The server has the history, so earlier pictures need not travel again.
    prepareSendMessagesRequest: ({ messages, trigger, messageId }) => ({
      body: { id, trigger, messageId, messages: messages.filter((m) => m.role !== "user" || m === messages.at(-1)) },
    }),
    prepareReconnectToStreamRequest: () => ({ api: `${api}/stream?from=${firstUnsettled()?.id ?? ""}` }),
  }),
  // The network failed. Sending again is safe, since a repeat is the same turn.
  onError: (error) => error instanceof TypeError && setTimeout(() => send(), 500),
});

/** The message to resume from, so that nothing is missed which ended while we were not listening. */
function firstUnsettled(): Message | undefined {
  const isAtWork = (part: MessagePart) =>
    part.type === "data-worker" && ["queued", "running"].includes(part.data.status);
  const replies = chat.messages.filter(({ role }) => role === "assistant");
  return replies.find(({ parts }) => parts.some(isAtWork)) ?? replies.at(-1);
}

let sends = 0;

/** Sends a message, or with none the answers that have been given. Then it listens for workers that are still out. */
async function send(message?: Parameters<typeof chat.sendMessage>[0]): Promise<void> {
  const own = ++sends;
  await chat.stop();
  if (chat.messages.length > 0 || message) await chat.sendMessage(message);
  if (own === sends && !chat.error) await chat.resumeStream();
}

function App() {
  const { messages, status, error } = useChat({ chat, resume: true });
  return (
    <>
      {messages.map(({ id, role, parts, metadata }) => (
        <article key={id} className={role}>
          {parts.map((part, index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: parts have no ids, and are only ever appended
            <Part key={index} part={part} />
          ))}
          {metadata?.stopReason === "aborted" && <p className="aside">Stopped.</p>}
        </article>
      ))}
      {error && <p role="alert">{error instanceof TypeError ? "Reconnecting…" : error.message}</p>}
      <p className="aside">Try: compare, audit, refund, deliver or count. Or paste a picture.</p>
      <Composer isBusy={status === "submitted" || status === "streaming"} />
    </>
  );
}

function Part({ part }: { part: MessagePart }) {
  if ("providerMetadata" in part && part.providerMetadata?.legate?.discarded) return null;
  if (part.type === "text") return <p>{part.text}</p>;
  if (part.type === "reasoning") return <p className="aside">{part.text}</p>;
  if (part.type === "file") return <img src={part.url} alt={part.filename ?? "A file"} />;
  if (part.type === "data-worker") return <p className="aside">{`Worker "${part.data.label}": ${part.data.status}`}</p>;
  if (part.type === "data-steering") return <p className="aside">{`Added meanwhile: ${part.data.text}`}</p>;
  if (!isToolUIPart(part)) return null;
  if (part.state === "approval-requested") return <Approval part={part} />;
  if (part.type === "tool-ask_user" && part.state === "input-available") return <Question part={part} />;
  return <p className="aside">{`${getToolName(part)}: ${part.state}`}</p>;
}

function Approval({ part }: { part: Extract<MessagePart, { state: "approval-requested" }> }) {
  const { note } = (part.approval.descriptor ?? {}) as { note?: string };
  async function decide(approved: boolean) {
    await chat.addToolApprovalResponse({ id: part.approval.id, approved });
    await send();
  }
  return (
    <fieldset>
      <p>{`Allow ${getToolName(part)} with ${JSON.stringify(part.input)}?`}</p>
      {note && <p className="aside">{note}</p>}
      <button type="button" onClick={() => decide(true)}>
        Approve
      </button>{" "}
      <button type="button" onClick={() => decide(false)}>
        Deny
      </button>
    </fieldset>
  );
}

function Question({ part }: { part: Extract<MessagePart, { type: "tool-ask_user"; state: "input-available" }> }) {
  const { toolCallId, input } = part;
  async function answer(output: string) {
    await chat.addToolOutput({ tool: "ask_user", toolCallId, output });
    await send();
  }
  return (
    <fieldset>
      <p>{input.question}</p>
      <form action={(form) => void answer(String(form.get("answer")))}>
        {input.choices?.map((choice) => (
          <button key={choice} type="button" onClick={() => answer(choice)}>
            {choice}
          </button>
        ))}
        <input name="answer" aria-label="Your answer" required />
      </form>
    </fieldset>
  );
}

function Composer({ isBusy }: { isBusy: boolean }) {
  const [text, setText] = useState("");
  const [files, setFiles] = useState<FileUIPart[]>([]);

  function paste({ clipboardData }: ClipboardEvent) {
    for (const file of clipboardData.files) {
      const reader = new FileReader();
      const part = { type: "file", mediaType: file.type, filename: file.name } as const;
      reader.onload = () => setFiles((earlier) => [...earlier, { ...part, url: String(reader.result) }]);
      reader.readAsDataURL(file);
    }
  }

  function submit(event: SubmitEvent) {
    event.preventDefault();
    if (text.trim() || files.length > 0) send(text.trim() ? { text, files } : { files });
    setText("");
    setFiles([]);
  }

  return (
    <form onSubmit={submit}>
      {files.map((file) => (
        <img key={file.url} src={file.url} alt="To be sent" />
      ))}
      <input aria-label="Message" value={text} onChange={(event) => setText(event.target.value)} onPaste={paste} />
      <button type="submit">Send</button>
      <button type="button" disabled={!isBusy} onClick={() => fetch(`${api}/stop`, { method: "POST" })}>
        Stop
      </button>
    </form>
  );
}

createRoot(document.querySelector("main") as Element).render(<App />);
