// One row, typed into a form made from the model's columns: its estimate, range and reasons.
import { call } from "./api.js";
import { el, onSubmit, warn } from "./dom.js";
import { count, number, percent } from "./format.js";

const FIELDS_SHOWN = 12;
const REASONS_SHOWN = 8;

function field({ name, type, unit, levels, typical, default: stored }) {
  const control = levels
    ? el("select", {}, new Option("Left blank", ""), ...levels.map((level) => new Option(level, level)))
    : el("input", { type: type === "number" || type === "date" ? type : "text", step: "any" });
  const start = stored ?? typical ?? "";
  control.value = type === "date" ? String(start).slice(0, 10) : start;
  control.dataset.column = name;
  if (control.selectedIndex < 0) control.selectedIndex = 0;
  return el("label", {}, unit ? `${name} (${unit === "%" ? "as a fraction" : unit})` : name, control);
}

function cell({ dataset, type, value }) {
  return [dataset.column, value === "" ? null : type === "number" ? Number(value) : value];
}

export function offerQuote(section, card, model, interval) {
  const [form, answer] = section.children;
  const importance = new Map(card.effects?.map((effect) => [effect.column, effect.importance]));
  const columns = card.columns.filter(({ name, used }) => used && name !== card.target);
  if (columns.length > FIELDS_SHOWN) {
    columns.sort((a, b) => (importance.get(b.name) ?? 0) - (importance.get(a.name) ?? 0));
    form.querySelector("details").hidden = false;
    form.querySelector("summary").textContent = count(columns.length - FIELDS_SHOWN, "more column");
  }
  const [first, rest] = form.querySelectorAll(".fields");
  first.append(...columns.slice(0, FIELDS_SHOWN).map(field));
  rest.append(...columns.slice(FIELDS_SHOWN).map(field));

  form.oninput = () => answer.classList.toggle("stale", answer.children.length > 1);
  onSubmit(form, async () => {
    const body = { rows: [Object.fromEntries([...form.querySelectorAll("[data-column]")].map(cell))] };
    const [{ predictions, lower, upper, warnings }, explanation] = await Promise.all([
      call("POST", "predict", { body, query: { model, interval } }),
      card.method === "knn" ? null : call("POST", "explain", { body, query: { model } }),
    ]);
    const [value] = predictions;
    const blank = warnings.filter(({ code }) => code === "missing_value");
    const range = interval && `${percent(interval)} range: ${number(lower[0], 4)} to ${number(upper[0], 4)}`;
    answer.className = "";
    answer.replaceChildren(
      el("p", { className: "note" }, `Estimated ${card.target}`),
      el("p", { className: "estimate" }, typeof value === "string" ? value : number(value, 4)),
      el("p", {}, range),
      el("p", { className: "note" }, blank.length && `Left blank: ${blank.map(({ column }) => column).join(", ")}.`),
      el("ul", { className: "warnings" }),
      ...(explanation ? reasons(explanation, card.surface) : []),
    );
    warn(answer, warnings.filter((warning) => !blank.includes(warning)));
    answer.scrollIntoView({ block: "nearest" });
  });
}

function reasons({ scale, baseline, rows: [{ contributions }] }, surface) {
  const place = surface ? [surface.latitude, surface.longitude] : [];
  const parts = Object.entries(contributions).filter(([name]) => !place.includes(name));
  if (surface) parts.push(["location", contributions[surface.latitude] + contributions[surface.longitude]]);
  parts.sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
  if (parts.length > REASONS_SHOWN + 1) {
    const others = parts.splice(REASONS_SHOWN);
    parts.push([count(others.length, "other column"), others.reduce((sum, [, part]) => sum + part, 0)]);
  }
  const sizes = parts.map(([, part]) => part);
  const [low, high] = [Math.min(0, ...sizes), Math.max(0, ...sizes)];
  const width = (size) => `${(100 * size) / (high - low || 1)}%`;
  const logged = scale === "log";
  const rows = parts.map(([name, part]) => {
    const bar = el("div", { className: part < 0 ? "bar down" : "bar" });
    Object.assign(bar.style, { width: width(Math.abs(part)), marginLeft: width(Math.min(part, 0) - low) });
    const change = logged ? percent(Math.expm1(part), "exceptZero") : number(part, 3, "exceptZero");
    return el("tr", {}, el("td", {}, name), el("td", {}, bar), el("td", { className: "n" }, change));
  });
  const start = number(logged ? Math.exp(baseline) : baseline, 4);
  return [
    el("h3", {}, "Why"),
    el("p", { className: "note" }, `What each column does to a baseline of ${start}.`),
    el("table", {}, ...rows),
  ];
}
