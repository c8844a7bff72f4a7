import { Transform } from "node:stream";
import type { Transport } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { limits } from "../../core/limits.ts";
import { Lines, vetted } from "../messages.ts";

/** Standard input and output, with the digits of long numbers kept. */
export function stdioTransport(): Transport {
  const lines = new Lines();
  const input = new Transform({
    transform(chunk: Buffer, _, done): void {
      try {
        for (const line of lines.endedBy(chunk)) this.push(`${vetted(line.trimEnd())}\n`);
        done();
      } catch (error) {
        done(error as Error);
      }
    },
  });
  const transport = new StdioServerTransport(process.stdin.pipe(input), undefined, {
    maxBufferSize: limits.responseBytes,
  });
  // Standard input would otherwise keep the program alive.
  transport.onclose = () => void process.stdin.unpipe(input);
  return transport;
}
