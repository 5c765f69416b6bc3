// Building blocks of the page. Strings only ever become text nodes, so a user's text is never markup.

export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export const fromTemplate = (id) => document.getElementById(id).content.cloneNode(true);

/** Fills the table in `scope`. Each cell takes the alignment of its heading. */
export function fillTable(scope, rows) {
  const headings = scope.querySelectorAll("th");
  const cell = (content, index) => el("td", { className: headings[index].className }, content);
  scope.querySelector("tbody").replaceChildren(...rows.map((cells) => el("tr", {}, ...cells.map(cell))));
}

export function say(scope, text) {
  scope.querySelector("[role=status]").textContent = text;
}

export function warn(scope, warnings) {
  scope.querySelector(".warnings").replaceChildren(...warnings.map(({ message }) => el("li", {}, message)));
}

/** Shows the error, and takes the user to the field that caused it or the option that settles it. */
function showError(scope, error) {
  const controls = [...scope.querySelectorAll("input, select")];
  const field = controls.find(({ dataset }) => error.column && dataset.column === error.column);
  if (field) field.closest("label").after(el("p", { className: "error", role: "alert" }, error.message));
  else scope.querySelector(".error").textContent = error.message;
  const named = error.message.match(/\b\w+(?==)/g) ?? []; // as in "say date_order=dmy"
  const control = field ?? named.map((option) => controls.find(({ name }) => name === option)).find(Boolean);
  if (!control) return;
  control.closest("details")?.setAttribute("open", "");
  control.ariaInvalid = "true";
  control.focus();
}

/** Runs `work` for one part of the page, one at a time, and shows a failure in that part. */
export async function attempt(scope, work) {
  if (scope.ariaBusy) return;
  scope.ariaBusy = "true";
  scope.querySelector(".fields .error")?.remove();
  scope.querySelector(".error").textContent = "";
  for (const control of scope.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
  try {
    await work();
  } catch (error) {
    showError(scope, error);
  } finally {
    scope.ariaBusy = null;
  }
}

export function onSubmit(form, work) {
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt(form, work);
  };
}

/** Gives a form's drop zone its reading options. Returns a function that gives the request to send. */
export function tableInput(form) {
  const zone = form.querySelector(".drop");
  const input = zone.querySelector("input");
  let file;
  form.querySelector(".error").after(fromTemplate("reading"));
  input.ondragenter = () => zone.classList.add("over");
  input.ondragleave = input.ondrop = () => zone.classList.remove("over");
  input.onchange = () => {
    const chosen = input.files[0];
    if (file && file.name !== chosen.name) { // how one file was read must not decide another
      for (const option of form.querySelectorAll("details [name]")) option.value = "";
    }
    file = chosen;
    input.value = ""; // or the same file, once mended, could not be chosen again
    zone.querySelector("b").textContent = file.name;
    zone.classList.add("filled");
  };
  return () => {
    if (!file) throw new Error("Choose a file first.");
    const { file: _, ...query } = Object.fromEntries(new FormData(form));
    for (const { name, value } of form.querySelectorAll("[data-list]")) {
      query[name] = value.split(";").map((item) => item.trim());
    }
    return { body: file, query };
  };
}
