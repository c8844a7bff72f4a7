/** What Claude counts for each `picture`: a token for each square of 28 pixels. */
export const imageTokens = 90 * 50;

/** The header of a PNG of 2,520 by 1,400 pixels, padded to `bytes`. Each `mark` gives another file. */
export function picture(mark: number, bytes = 64) {
  const image = Buffer.alloc(bytes, mark);
  Buffer.from("89504e470d0a1a0a0000000d49484452000009d8000005780802000000", "hex").copy(image);
  return { type: "image" as const, image, mediaType: "image/png" };
}
