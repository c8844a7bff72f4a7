import { closeSync, openSync, readSync, statSync } from "node:fs";
import { extname, resolve } from "node:path";
import { decodeText } from "../../core/encoding.ts";

/** Opening every file of a listing would cost too much, and keys with other endings are closed by their names. */
const keyEndings = /^(?:|\.(?:txt|asc|priv|private|rsa|ssh))$/i;
const firstLine = /^\s*(?:-----BEGIN [A-Z ]*PRIVATE KEY|PuTTY-User-Key-File|AGE-SECRET-KEY-)/;

/** `ssh-keygen -f` takes any name, so a key may be known only by how it begins. */
export function isPrivateKey(root: string, name: string): boolean {
  if (!keyEndings.test(extname(name))) return false;
  const path = resolve(root, name);
  let file: number | undefined;
  try {
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return false;
    file = openSync(path, "r");
    const start = Buffer.alloc(128);
    return firstLine.test(decodeText(start.subarray(0, readSync(file, start))));
  } catch {
    // What cannot be read cannot leak.
    return false;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}
