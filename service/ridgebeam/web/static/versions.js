// A model's versions: their scores side by side, promotion, an update, and a paired comparison.
import { call } from "./api.js";
import { attempt, el, fillTable, onSubmit, say, tableInput, warn } from "./dom.js";
import { count, day, error, number } from "./format.js";
import { train } from "./job.js";

export function showVersions(view, card, model) {
  const list = view.querySelector("#versions");

  async function promote(version) {
    const { previous } = await call("PUT", `models/${card.model}/aliases/production`, { body: { version } });
    await refresh();
    say(list, `Version ${version} is now in production.${previous ? ` To roll back, promote version ${previous}.` : ""}`);
    list.querySelector("[role=status]").focus(); // the button that had the focus is gone
  }

  async function refresh() {
    const { versions } = await call("GET", `models/${card.model}/versions`, { query: { limit: 1000 } });
    fillTable(list, versions.map(({ version, aliases, test, ...each }) => [
      el("a", { href: `#${card.model}@${version}` }, `Version ${version}`),
      aliases.includes("production") ? el("span", { className: "tag" }, "In production") : el("button", {
        ariaLabel: `Promote version ${version}`,
        onclick: () => attempt(list, () => promote(version)),
      }, "Promote"),
      error(test), number(test?.r2), each.target, each.basis ?? each.method, number(each.rows), day(each.created_at),
    ]));
    const shown = versions.findIndex(({ version }) => version === card.version);
    list.querySelector("tbody").rows[shown]?.setAttribute("aria-current", "true");
    return versions;
  }

  offerUpdate(view.querySelector("#update"), model);
  attempt(list, async () => {
    const rivals = (await refresh()).filter(({ version, target }) => version !== card.version && target === card.target);
    if (rivals.length) offerComparison(view.querySelector("#compare"), card, model, rivals);
  });
}

function offerUpdate(form, model) {
  const table = tableInput(form);
  onSubmit(form, () => {
    const { body, query } = table();
    return train("update", form, body, { ...query, model });
  });
}

function offerComparison(form, card, model, rivals) {
  const table = tableInput(form);
  form.hidden = false;
  form.elements.against.append(...rivals.map(({ version, aliases }) =>
    new Option(`Version ${version}`, `${card.model}@${version}`, false, aliases.includes("production"))));
  onSubmit(form, async () => {
    const { body, query } = table();
    say(form, "");
    const { rows, metrics, comparison: other, warnings } = await call("POST", "evaluate", { body, query: { ...query, model } });
    const winner = { model: card.version, against: other.version }[other.better];
    say(form, `On ${count(rows, "row")}, the average error is ${error(metrics)} for version ${card.version} `
      + `and ${error(other.metrics)} for version ${other.version}. `
      + (winner ? `Version ${winner} is better, by more than chance.` : "The difference could be chance."));
    warn(form, warnings);
  });
}
