// Calls to the service. A failure is thrown as an Error that carries the problem's fields.

export const storedKey = () => sessionStorage.getItem("key");

/** Resolves to whether a key was given. Calls that are refused together share one dialog. */
function askForKey(reason) {
  const dialog = document.querySelector("dialog");
  const form = dialog.querySelector("form");
  if (!dialog.open) {
    form.reset();
    dialog.querySelector(".error").textContent = storedKey() ? reason : "";
    dialog.returnValue = "";
    dialog.showModal();
  }
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      if (dialog.returnValue) sessionStorage.setItem("key", form.elements.key.value.trim());
      resolve(Boolean(dialog.returnValue));
    }, { once: true });
  });
}

/** `query` maps each option to a value or a list; empty ones are left out. `body` is a file or plain data. */
export async function send(method, path, { query = {}, body, accept = "application/json" } = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().filter(Boolean).map((value) => [name, value]));
  const headers = { Accept: accept };
  if (body && !(body instanceof File)) {
    body = JSON.stringify(body);
    headers["Content-Type"] = "application/json";
  }
  for (;;) {
    if (storedKey()) headers.Authorization = `Bearer ${storedKey()}`;
    const response = await fetch(`${path}?${new URLSearchParams(pairs)}`, { method, headers, body }).catch(() => {
      const changed = body instanceof File ? ", or the file has changed and must be chosen again" : "";
      throw new Error(`The server did not answer${changed}.`);
    });
    if (response.ok) return response;
    const problem = await response.json().catch(() => ({}));
    const detail = problem.detail ?? `The server answered with status ${response.status}.`;
    const needsKey = response.status === 401 || (response.status === 403 && storedKey());
    if (!needsKey || !(await askForKey(detail))) throw Object.assign(new Error(detail), problem);
  }
}

export const call = async (...request) => (await send(...request)).json();

export async function download(response, name) {
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
