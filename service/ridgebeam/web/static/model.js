// One version of a model: how well it did, its report, and predictions for a batch.
import { download, send, storedKey } from "./api.js";
import { attempt, el, onSubmit, say, tableInput, warn } from "./dom.js";
import { count, day, number, percent } from "./format.js";
import { offerQuote } from "./quote.js";
import { showVersions } from "./versions.js";

export function showModel(view, card) {
  const model = `${card.model}@${card.version}`;
  // Widest interval first. Few rows allow only a narrow one, or none.
  const interval = [0.9, 0.8, 0.5].find((level) => level <= card.max_interval);
  showResult(view, card, model);
  offerQuote(view.querySelector("#quote"), card, model, interval);
  offerBatch(view.querySelector("#batch"), card, model, interval);
  showVersions(view, card, model);
}

function showResult(view, card, model) {
  const result = view.querySelector("#result");
  const score = card.test ?? card.train;
  const scored = card.test
    ? `tested on ${number(score.rows)} it had not seen`
    : `scored on ${number(score.rows)} it had learned, which flatters it`;
  const added = card.update ? ` It is version ${card.parent} with ${count(card.update.added, "row")} added.` : "";
  const before = card.update?.parent_score?.mae;
  const unseen = before == null ? "" : ` Before it saw them, it was off by ${number(before)} on average.`;
  view.querySelector("h1").textContent = `${card.model}, version ${card.version}`;
  view.querySelector("#about").textContent =
    `Predicts ${card.target}. Fitted on ${day(card.created_at)} from ${count(card.rows, "row")}, and ${scored}.` +
    added + unseen;
  // Percentage errors mean little unless every target is positive, which is when there is a ratio study.
  const relative = card.ratio_study ? score : {};
  const figures = [
    [score.accuracy, percent, "of labels right"],
    [relative.mdape_percent, (value) => percent(value / 100), "typical error"],
    [relative.within_10_percent, percent, "of estimates within 10%"],
    [score.mae, number, "average error"],
    [score.r2, number, "R², where 1 is exact"],
  ].filter(([value]) => value != null);
  result.querySelector(".figures").append(
    ...figures.map(([value, format, label]) => el("div", {}, el("b", {}, format(value)), ` ${label}`)));
  result.querySelector("#verdict").textContent = card.verdict?.message ?? "";
  warn(result, card.warnings);

  const link = view.querySelector("#report");
  const path = `models/${model}/report`;
  link.href = path;
  link.onclick = (event) => {
    if (!storedKey()) return;
    event.preventDefault(); // a link cannot carry the key, so the report is saved as a file
    attempt(result, async () => download(await send("GET", path, { accept: "text/html" }), `${model}.html`));
  };
}

function offerBatch(form, card, model, interval) {
  const table = tableInput(form);
  form.elements.id.append(...card.columns.map(({ name }) => new Option(name, name)));
  onSubmit(form, async () => {
    const { body, query } = table();
    say(form, "");
    warn(form, []);
    const response = await send("POST", "predict", { body, query: { ...query, model, interval }, accept: "text/csv" });
    const name = `${body.name.replace(/\.[^.]*$/, "")} predictions.csv`;
    await download(response, name);
    say(form, `Saved ${name}${interval ? `, with ${percent(interval)} ranges` : ""}.`);
    const codes = response.headers.get("Ridgebeam-Warnings")?.match(/\w+/g) ?? [];
    warn(form, codes.map((code) => ({ message: `Some rows have a warning: ${code.replaceAll("_", " ")}.` })));
  });
}
