import { format } from "@cfworker/json-schema";

const letters = "a-z\\u00a1-\\uffff";
const label = `[${letters}\\d]+(?:-[${letters}\\d]+)*`;
const domain = `(?:${label}\\.)+[${letters}]{2,}`;
const authority = new RegExp(`^(?:(\\d{1,3}(?:\\.\\d{1,3}){3})|${domain})(?::\\d{2,5})?(/|$)`, "iu");

/**
 * Stands in for the validator's `url`, whose time doubles with each letter of a host name that it goes on to refuse.
 * The name is new because the table is shared with the validator's other users.
 */
export const urlFormat = "public-url";

format[urlFormat] = (text: string): boolean => {
  // The host may follow any `@`, since both a login and a path can hold one.
  const parts = /^(?:https?|ftp):\/\/(\S+)$/iu.exec(text)?.[1]?.split("@") ?? [];
  return parts.some((part, index) => {
    const [whole, address, slash] = authority.exec(part) ?? [];
    if (!whole || (!slash && index < parts.length - 1) || (index === 1 && parts[0] === "")) return false;
    return !address || format.url?.(`http://${address}`);
  });
};
