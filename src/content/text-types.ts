/** Every model can read these, so they are sent as words. */
export const textTypes = /^text\/|^application\/(json|xml|yaml|x-ndjson)\b|\+(json|xml)\b/;
