import { exercise } from "../../exercise.js";

export async function POST(request) {
  return Response.json(await exercise(await request.json()));
}
