import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, it, onTestFinished } from "vitest";
import { chromiumPath, launchBrowser } from "../inspector/browser.ts";
import { startExample, visit } from "../server/example-app.ts";
import { temporaryFolder } from "../support/fixture.ts";
import { newDatabase } from "../support/new-database.ts";

it.skipIf(!chromiumPath)("the chat example runs on two web nodes with no sticky sessions", async () => {
  const settings = { DATABASE_URL: await newDatabase() };
  const start = () => startExample(temporaryFolder(), settings);
  const [browser, ...nodes] = await Promise.all([launchBrowser(), start(), start()]);
  onTestFinished(async () => void (await Promise.all([browser.close(), ...nodes.map((node) => node.kill())])));

  // Whatever follows a message goes to the node that did not get that message.
  let messages = 0;
  const balancer = createServer((incoming, response) => {
    const isMessage = incoming.url === "/api/chat";
    const node = nodes[(isMessage ? messages++ : messages) % 2];
    const { method, headers } = incoming;
    const outgoing = request(`${node?.url}${incoming.url}`, { method, headers }, (answer) =>
      answer.on("error", () => response.destroy()).pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
    incoming.pipe(outgoing.on("error", () => response.destroy()));
  });
  await once(balancer.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => balancer.close().closeAllConnections());
  const chat = await visit(browser, `http://127.0.0.1:${(balancer.address() as AddressInfo).port}`);

  await chat.say("refund");
  await chat.press("Approve");
  await chat.see("Order 12 of acme is refunded.");
  await chat.say("deliver");
  await chat.press("Home");
  await chat.see("It will go to: Home");
  await chat.say("audit");
  await chat.see("The audit is done, and all orders add up.");

  await chat.say("count");
  await chat.see("1 2 3");
  await chat.page.reload();
  await chat.seeCounting();
  await chat.press("Stop");
  await chat.see("Stopped.");
  expect(await chat.messages()).toHaveLength(9);
});
