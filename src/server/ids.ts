/**
 * The session behind an account's chat, for `host.session`, `listRuns` and `erase`.
 *
 * @example
 * await host.erase({ sessionId: chatSessionId("acme", "1") });
 */
export function chatSessionId(account: string, chatId: string): string {
  return sessionPrefix("chat", account) + chatId;
}

/** What begins the ids of an account's sessions. Whatever a client's own id is, it cannot spell another account's. */
export function sessionPrefix(protocol: "chat" | "a2a", account: string): string {
  return `${protocol}:${encodeURIComponent(account)}:`;
}
