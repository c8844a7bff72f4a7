import { messageOf } from "../../core/errors.ts";
import { isRecord } from "../../core/json.ts";
import { ModelError } from "../../core/model.ts";
import type { ResponseHeaders } from "../complaint.ts";
import { codeOf, type Faults } from "../faults.ts";
import { secretsAmong } from "../redact.ts";

/** The fields of the AI SDK's `APICallError`. It may come from any copy of the package, so we go by shape. */
interface CallError extends Error {
  statusCode?: number;
  responseHeaders?: ResponseHeaders;
  responseBody?: string;
  isRetryable?: boolean;
}

const networkCode = /^(ECONN|EPIPE|ETIMEDOUT|ENOTFOUND|EAI_|EHOST|ENET|UND_ERR_)/;

/** The `ModelError` for whatever an AI SDK model threw, or put in its stream. */
export function translate(thrown: unknown, faults: Faults, inStream: boolean): ModelError {
  if (thrown instanceof ModelError) return thrown;
  if (!(thrown instanceof Error)) {
    return faults.complaint({ body: isRecord(thrown) ? JSON.stringify(thrown) : messageOf(thrown) });
  }
  const { statusCode: status = 0, responseHeaders: headers, responseBody: body, isRetryable } = thrown as CallError;
  if (status >= 300) return faults.complaint({ status, headers, body: body || thrown.message });
  if (body?.includes('"error"')) return faults.complaint({ body });
  if (body && /^\s*[^\s{]/.test(body)) return faults.notAReply(body);
  if (status || isRetryable || networkCode.test(codeOf(thrown))) return faults.network(thrown);
  // A package refuses by itself a file that it has no form for.
  if (thrown.name === "AI_UnsupportedFunctionalityError")
    return faults.complaint({ status: 400, body: thrown.message });
  return inStream ? faults.complaint({ body: messageOf(thrown) }) : faults.unusable(`failed: ${messageOf(thrown)}`);
}

/** A model object does not tell its key. Most keep it among their headers, and most users in the environment. */
export function secretsOfObject(object: object): string[] {
  const variables = Object.entries(process.env).filter(([name]) => /(KEY|TOKEN|SECRET|PASSWORD)$/i.test(name));
  return secretsAmong([...variables, ...Object.entries(headersOf(object))]);
}

function headersOf(object: { config?: { headers?: unknown } }): object {
  try {
    const { headers } = object.config ?? {};
    const found: unknown = typeof headers === "function" ? headers() : headers;
    if (found instanceof Promise) found.catch(() => {});
    return isRecord(found) ? found : {};
  } catch {
    // It throws when the key is missing, and then there is none to hide.
    return {};
  }
}
