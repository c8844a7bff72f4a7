import { deflateSync } from "node:zlib";

/** A whole PNG of one pixel. */
export const png = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);

/** Enough of a PDF to count its pages, which are either plain or packed into a compressed stream. */
export function pdfOf(pages: number, packed = false): Buffer {
  const objects = `<</Type /Pages /Count ${pages}>>${"<</Type/Page/Parent 1 0 R>>".repeat(pages)}`;
  const body = packed
    ? ["2 0 obj <</Type/ObjStm/Filter/FlateDecode>>stream\r\n", deflateSync(objects), "\nendstream"]
    : [objects];
  return Buffer.concat(["%PDF-1.7\n", ...body, "\n%%EOF"].map((piece) => Buffer.from(piece)));
}
