import { exercise } from "./exercise.js";

exercise(process.argv.slice(2)).then((results) => console.log(JSON.stringify(results)));
