/** What Legate calls itself to the other end of a connection. A bundle has no package.json, so a test keeps the two alike. */
export const identity = { name: "legate", version: "0.1.0" };
