// Stands in for a model, so that the example needs no key. It picks fixed replies by a word in the last message.
import { type Reply, type ScriptedRequest, scriptedModel } from "legate/testing";

const say = (text: string, chunkDelayMs = 20): Reply => ({ text, chunkChars: 8, chunkDelayMs });
const call = (name: string, input: object): Reply => ({ toolCalls: [{ name, input }] });

const numbers = Array.from({ length: 5000 }, (_, index) => index + 1).join(" ");

const topics: [RegExp, Reply][] = [
  [/compare/i, call("delegate_each", { task: "Look up the price at", items: ["North Shop", "South Shop"] })],
  [/audit/i, call("delegate_task", { task: "Check last year's orders." })],
  [/refund/i, call("refund", { order: 12 })],
  [/deliver/i, call("ask_user", { question: "Where should it go?", choices: ["Home", "Office"] })],
  [/count/i, say(numbers, 200)],
];

function reply({ task, lastText, toolResults: [result], system, files }: ScriptedRequest): Reply {
  const isWorker = !system.includes("customers of a shop");
  if (isWorker && task.includes("orders")) return { text: "All orders add up.", delayMs: 2500 };
  if (isWorker) return { text: task.includes("North") ? "North Shop asks 40." : "South Shop asks 35.", delayMs: 1000 };

  switch (result?.toolName) {
    case "delegate_each":
      return say("South Shop is cheaper.");
    case "delegate_task":
      return say("A worker is on it. I will write when it is done.");
    case "refund":
      return say(result.isError ? "I have not refunded it." : result.text);
    case "ask_user":
      return say(`It will go to: ${result.text}`);
  }
  if (lastText.includes("All orders add up.")) return say("The audit is done, and all orders add up.");
  if (lastText.includes("[File ")) return say(`I got a file of type ${files.at(-1)?.mediaType}.`);
  return topics.find(([words]) => words.test(lastText))?.[1] ?? say("I am a script. Try one of the words below.");
}

export const scriptedShop = scriptedModel(reply, { record: false });
