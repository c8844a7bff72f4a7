import { html } from "hono/html";

export const page = (account: string, accounts: string[], model: string | undefined) => html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<link rel="icon" href="data:,">
<title>Shop chat</title>
<style>
  :root { color-scheme: light dark; font: 16px/1.5 system-ui; }
  body { max-width: 42rem; margin: 0 auto; padding: 0 1rem; }
  header { display: flex; gap: 1rem; padding: 1rem 0; border-bottom: 1px solid #8884; }
  header strong { margin-right: auto; }
  [aria-current=true] { color: inherit; font-weight: bold; text-decoration: none; }
  article { margin: 1rem 0; }
  article.user { width: fit-content; margin-left: auto; padding: 0 1rem; border-radius: 1rem; background: #8882; }
  p { margin: .4rem 0; white-space: pre-wrap; }
  img { max-width: 12rem; max-height: 8rem; }
  .aside { font-size: .85rem; opacity: .7; }
  fieldset { border: 1px solid #8886; border-radius: .5rem; }
  [role=alert] { color: #d33; }
  form { display: flex; flex-wrap: wrap; gap: .5rem; align-items: center; }
  main > form { position: sticky; bottom: 0; padding: 1rem 0; background: Canvas; }
  input { flex: 1; }
  input, button { padding: .4rem .8rem; font: inherit; }
</style>
<header>
  <strong>${model ?? "Scripted model: no AI is called"}</strong>
  ${accounts.map((name) => html`<a href="/?account=${name}" aria-current="${String(name === account)}">${name}</a>`)}
</header>
<main></main>
<script type="module" src="/client.js"></script>
</html>`;
