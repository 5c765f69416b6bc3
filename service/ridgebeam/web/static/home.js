// The start: read a file's columns, or pick a stored model.
import { call } from "./api.js";
import { attempt, el, fillTable, onSubmit, say, tableInput } from "./dom.js";
import { offerFit } from "./fit.js";
import { day, error, number } from "./format.js";

export function showHome(view) {
  const [reader, fitter] = view.querySelectorAll("form");
  const table = tableInput(reader);
  reader.querySelector(".fields").append(reader.querySelector("#labels"));
  let changes = 0;
  onSubmit(reader, async () => {
    fitter.hidden = true;
    let found, seen;
    do { // again if the file or an option changed meanwhile
      seen = changes;
      found = await call("POST", "columns", table()).catch((failure) => failure);
    } while (seen !== changes);
    if (found instanceof Error) throw found;
    offerFit(fitter, found, table());
  });
  reader.onchange = () => {
    changes += 1;
    reader.requestSubmit();
  };
  const list = view.querySelector("#models");
  attempt(list, () => listModels(list));
}

async function listModels(list) {
  const { models, total } = await call("GET", "models", { query: { limit: 1000 } });
  say(list, !total ? "None yet." : total > models.length ? `The first ${models.length} of ${total}.` : "");
  list.querySelector(".scroll").hidden = !total;
  fillTable(list, models.map((each) => [
    el("a", { href: `#${each.model}@${each.version}` }, each.model),
    each.target, number(each.rows), error(each.test), day(each.created_at),
  ]));
}
