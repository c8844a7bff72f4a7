// Writes version 3 of GGUF, llama.cpp's file format, as far as a small model of 32-bit floats needs it.

export interface Tensor {
  name: string;
  /** The length of a row comes first. */
  shape: number[];
  values: Float32Array;
}

/** A value of the file's metadata, behind the number of its type. */
interface Value {
  type: number;
  bytes: Buffer;
}

const alignment = 32;

const uint32 = (value: number): Buffer => Buffer.from(Uint32Array.of(value).buffer);
const uint64 = (value: number): Buffer => Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
const sized = (text: string): Buffer => Buffer.concat([uint64(Buffer.byteLength(text)), Buffer.from(text)]);
const padded = (bytes: Buffer): Buffer => Buffer.concat([bytes], Math.ceil(bytes.length / alignment) * alignment);

export const value = {
  count: (count: number): Value => ({ type: 4, bytes: uint32(count) }),
  integer: (integer: number): Value => ({ type: 5, bytes: uint32(integer) }),
  float: (float: number): Value => ({ type: 6, bytes: Buffer.from(Float32Array.of(float).buffer) }),
  flag: (flag: boolean): Value => ({ type: 7, bytes: Buffer.of(Number(flag)) }),
  text: (text: string): Value => ({ type: 8, bytes: sized(text) }),
  list: (items: Value[]): Value => ({
    type: 9,
    bytes: Buffer.concat([uint32(items[0]?.type ?? 0), uint64(items.length), ...items.map((item) => item.bytes)]),
  }),
};

export function gguf(metadata: Record<string, Value>, tensors: Tensor[]): Buffer {
  const entries = Object.entries(metadata);
  const head = [Buffer.from("GGUF"), uint32(3), uint64(tensors.length), uint64(entries.length)];
  for (const [key, { type, bytes }] of entries) head.push(sized(key), uint32(type), bytes);

  const float32 = 0;
  const data: Buffer[] = [];
  let offset = 0;
  for (const { name, shape, values } of tensors) {
    head.push(sized(name), uint32(shape.length), ...shape.map(uint64), uint32(float32), uint64(offset));
    const bytes = padded(Buffer.from(values.buffer));
    data.push(bytes);
    offset += bytes.length;
  }
  return Buffer.concat([padded(Buffer.concat(head)), ...data]);
}
