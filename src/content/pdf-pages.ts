import { inflateSync } from "node:zlib";

/** All that is unpacked in search of pages, so that a small file cannot take much time or memory. */
const mostUnpackedBytes = 32 * 1024 * 1024;
const mostStreams = 2_000;

/** A PDF's number of pages, or undefined if it is encrypted or too odd to tell. It may err on the high side. */
export function pagesOf(pdf: Buffer): number | undefined {
  const text = pdf.toString("latin1");
  let pages = pagesIn(text);
  let room = mostUnpackedBytes;
  let streams = 0;
  // Since PDF 1.5, the pages' dictionaries may be packed into compressed streams of objects.
  const packed = /\/Type\s*\/ObjStm\b.{0,300}?stream\r?\n/gs;
  for (const { index, 0: head } of text.matchAll(packed)) {
    if (++streams > mostStreams) return undefined;
    try {
      const objects = inflateSync(pdf.subarray(index + head.length), { maxOutputLength: room });
      room -= objects.length;
      pages += pagesIn(objects.toString("latin1"));
    } catch {
      return undefined;
    }
  }
  return pages || undefined;
}

function pagesIn(text: string): number {
  const page = /\/Type\s*\/Page(?![A-Za-z])/g;
  let pages = 0;
  while (page.test(text)) pages++;
  return pages;
}
