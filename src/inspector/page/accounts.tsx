import type { ListedAccount } from "legate";
import type { JSX } from "preact";
import { cost, number, tokens } from "./format.ts";
import { Empty, Pager, Trouble } from "./parts.tsx";
import { linkTo, type Route } from "./route.ts";
import { pathOf, useData } from "./server.ts";
import { describeCeiling } from "./wording.ts";

const accountsPerPage = 50;

/** What each account has spent in its current period, beside its ceiling. */
export function Accounts({ route }: { route: Route }): JSX.Element {
  const offset = Number(route.skip ?? 0);
  const loaded = useData<ListedAccount[]>(pathOf(["accounts"], { offset, limit: accountsPerPage + 1 }));
  const { data = [] } = loaded;
  if (loaded.data?.length === 0) return <Empty title="No run has an account" />;
  return (
    <>
      <Trouble {...loaded} />
      <table class="accounts">
        <thead>
          <tr>
            {["Account", "Requests", "Tokens", "Cost", "Ceiling"].map((head) => (
              <th key={head}>{head}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {data.slice(0, accountsPerPage).map(({ host, account, usage, budget }) => (
            <tr key={`${host} ${account}`}>
              <th scope="row">
                <a data-row href={linkTo({ account })} title={`Of the host ${host}`}>
                  {account}
                </a>
              </th>
              <td>{number(usage.requests)}</td>
              <td>{tokens(usage)}</td>
              <td>{cost(usage)}</td>
              <td>{budget ? describeCeiling(budget) : "None"}</td>
            </tr>
          ))}
        </tbody>
      </table>
      <Pager
        links={{
          First: offset > 0 && { ...route, skip: undefined },
          Next: data.length > accountsPerPage && { ...route, skip: String(offset + accountsPerPage) },
        }}
      />
    </>
  );
}
