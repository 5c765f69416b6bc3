// A file's columns as a form, and the fit that it starts.
import { el, fillTable, onSubmit, warn } from "./dom.js";
import { count } from "./format.js";
import { train } from "./job.js";

function columnRow(column) {
  const { name, type, used, reason, levels } = column;
  const use = el("input", { type: "checkbox", checked: used, disabled: !used, ariaLabel: `Use ${name}` });
  const types = used && ["number", "category"].includes(type) ? ["number", "category"] : [type];
  const options = types.map((each) => el("option", { selected: each === type }, each));
  const kind = el("select", { ariaLabel: `Type of ${name}`, disabled: types.length < 2 }, ...options);
  const some = levels?.length ? levels.slice(0, 4).join(", ") + (levels.length > 4 ? ", …" : "") : "";
  return { ...column, use, kind, cells: [use, name, kind, el("span", { className: "note" }, reason ?? some)] };
}

function likelyTarget(columns) {
  const numbers = columns.filter(({ type, used }) => type === "number" && used);
  return numbers.find(({ name }) => /price\s*(\(.*\))?\s*$/i.test(name)) ?? numbers.at(-1);
}

/** "Café sales.csv" gives Cafe_sales. */
function modelName(fileName) {
  const stem = fileName.normalize("NFD").replace(/\p{M}|\..*/gu, "");
  return (stem.match(/[A-Za-z0-9]+/g) ?? ["model"]).join("_").slice(0, 64);
}

export function offerFit(form, { rows, columns: found, warnings }, { body, query }) {
  const { target, basis, model } = form.elements;
  const columns = found.map(columnRow);
  const targets = columns.filter(({ type }) => type === "number" || type === "category");
  const likely = likelyTarget(targets);
  target.replaceChildren(...targets.map((each) => new Option(each.name, each.name, false, each === likely)));
  target.onchange = () => {
    const chosen = targets[target.selectedIndex];
    for (const column of columns) column.use.disabled = !column.used || column === chosen;
    // Only nearest neighbours can predict a label.
    if (chosen?.type === "category") basis.value = "knn";
    else if (basis.value === "knn") basis.value = "";
  };
  target.onchange();
  model.value = modelName(body.name);
  form.querySelector("caption").textContent = `${count(rows, "row")} and ${count(columns.length, "column")}`;
  form.querySelector(".error").textContent = "";
  fillTable(form, columns.map(({ cells }) => cells));
  warn(form, warnings);
  form.hidden = false;

  onSubmit(form, () => {
    const names = (test) => columns.filter((each) => each.used && test(each)).map(({ name }) => name);
    const kept = ({ name, use }) => use.checked || name === target.value;
    const retyped = (to) => names((each) => kept(each) && each.kind.value === to && each.type !== to);
    return train("fit", form, body, {
      ...query,
      model: model.value,
      target: target.value,
      [basis.value === "knn" ? "method" : "basis"]: basis.value,
      exclude: names((each) => !kept(each)),
      categorical: [...query.categorical, ...retyped("category")],
      numeric: retyped("number"),
    });
  });
}
