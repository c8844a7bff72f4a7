// An MCP server on standard input and output, with as many agents as its argument says.
import { serveMcp } from "../../../dist/mcp/index.js";
import { agent, hostOf, times } from "./kit.ts";
import { steps } from "./model.ts";

const host = hostOf(steps());
times(Number(process.argv[2]), (index) => host.registerAgentTool({ ...agent, id: `agent${index}` }));
await (await serveMcp(host)).closed;
await host.dispose();
