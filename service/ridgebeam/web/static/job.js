// A fit or an update: its progress in the form that started it, and then the new version.
import { call } from "./api.js";
import { say } from "./dom.js";

export async function train(route, form, body, query) {
  const [progress, cancel] = [form.querySelector("progress"), form.querySelector(".cancel")];
  progress.removeAttribute("value");
  progress.hidden = false;
  say(form, "Sending the file");
  try {
    const queued = await call("POST", route, { body, query: { ...query, wait: "false" } });
    const path = `jobs/${queued.job}`;
    // Whether it came in time or not, the next look at the job tells how it ended.
    cancel.onclick = () => call("DELETE", path).catch(() => {});
    cancel.hidden = false;
    for (;;) {
      const job = await call("GET", path);
      if (job.status === "failed") throw Object.assign(new Error(job.error.detail), job.error);
      if (job.status === "cancelled") throw new Error(`The ${route} was cancelled.`);
      if (job.status === "succeeded") {
        if (form.isConnected) location.hash = `${job.result.model}@${job.result.version}`;
        return;
      }
      progress.value = job.progress;
      say(form, job.stage ?? "Waiting to start");
      await new Promise((resolve) => setTimeout(resolve, 250));
    }
  } finally {
    progress.hidden = cancel.hidden = true;
    say(form, "");
  }
}
