// Servers are reached by their addresses, so whatever looks up a name is trying to leave the machine.
import dns from "node:dns";

const { lookup } = dns;

Object.assign(dns, {
  lookup(hostname: string, ...rest: unknown[]): void {
    if (hostname !== "127.0.0.1")
      throw new Error(`The benchmark stays on loopback, but something looked up ${hostname}.`);
    Reflect.apply(lookup, dns, [hostname, ...rest]);
  },
});
