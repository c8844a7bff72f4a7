import type { FilePart } from "legate";
import type { JSX } from "preact";
import { isPicture } from "../pictures.ts";
import { count } from "./format.ts";
import { addressOf } from "./server.ts";

/** A picture is shown, and any other file can be saved. */
export function Files({ files }: { files: FilePart[] }): JSX.Element {
  return (
    <ul class="files">
      {files.map(({ id, name = id, mediaType, bytes, width, height }, index) => (
        <li key={index}>
          {isPicture(mediaType) && (
            <img src={addressOf(["files", id])} alt={name} width={width} height={height} loading="lazy" />
          )}
          <a href={addressOf(["files", id])} download={name}>
            {name}
          </a>{" "}
          <small>{`${mediaType} · ${count(bytes, "byte")}`}</small>
        </li>
      ))}
    </ul>
  );
}
