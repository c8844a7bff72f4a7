/** Whether a browser shows a file of this type as a picture, and can run nothing that is in it. */
export function isPicture(mediaType: string): boolean {
  return /^image\/(png|jpeg|gif|webp)$/.test(mediaType);
}
