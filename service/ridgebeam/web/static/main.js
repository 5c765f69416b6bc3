// The address picks the view: #houses@3 is a model's version, and no fragment is the start.
import { attempt, el, fromTemplate } from "./dom.js";
import { call } from "./api.js";
import { showHome } from "./home.js";
import { showModel } from "./model.js";

function route() {
  // Each visit gets a new view, so that a late answer for the last one lands out of sight.
  const view = el("div");
  document.querySelector("main").replaceChildren(view);
  const show = (template, fill) => {
    view.replaceChildren(fromTemplate(template));
    fill();
    view.querySelector("h1").focus({ preventScroll: true });
    scrollTo(0, 0);
  };
  const reference = location.hash.slice(1);
  document.title = reference ? `${reference} · Ridgebeam` : "Ridgebeam";
  if (!reference) return show("home", () => showHome(view));
  view.append(el("p", { className: "error", role: "alert" }));
  attempt(view, async () => {
    const card = await call("GET", `models/${encodeURIComponent(reference).replace("%40", "@")}`);
    show("model", () => showModel(view, card));
  });
}

addEventListener("hashchange", route);
// A file dropped beside a drop zone would otherwise replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (event.target.type !== "file") event.preventDefault();
  });
}
route();
