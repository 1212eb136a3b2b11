// Step 4: training, its progress, and how good the model is.
import { ask, download, post } from "./api.js";
import { openTab } from "./cards.js";
import { $, control, element } from "./dom.js";
import { act, onChange, state } from "./state.js";

export async function loadTraining() {
  const before = state.training;
  /** @type {Training} */
  const now = (state.training = await ask("training"));
  if (now.round !== before?.round) Object.assign(state, { tracks: null, segments: [] });
  const isNew = JSON.stringify(now.suggestions) !== JSON.stringify(before?.suggestions);
  if (isNew && state.tab === "train") await openTab("train", 0, false);
}

/** @param {boolean} draft */
export async function train(draft) {
  await post("training", { draft });
  await openTab("train", 0, false);
  await loadTraining();
}

$("train").onclick = () => act(() => train(true));
$("train-fully").onclick = () => act(() => train(false));
$("cancel").onclick = () => act(() => ask("training", {}, { method: "DELETE" }).then(loadTraining));
$("save").onclick = () => act(() => download("events.medsys"));

onChange(() => {
  if (!state.training) return;
  const { stage, activity, share, error, events, advice, enough, draft, round, known } = state.training;
  control("train").disabled = control("train-fully").disabled = stage === "training";
  control("save").disabled = !known.length;
  $("running").hidden = stage === "idle";
  $("activity").textContent = stage === "suggesting" ? "Looking for what to check next" : activity;
  $("progress").setAttribute("value", String(share));
  $("advice").textContent = error ? `No new model: ${error}.` : `${advice}${round && draft ? " This is a draft; train fully before you save." : ""}`;
  $("advice").dataset.enough = String(enough && !error);
  $("quality").hidden = !events.length;
  $("figures").replaceChildren(
    ...events.map(({ name, hits, positives, false_alarms, ap }) => {
      const cells = [name, hits === undefined ? `– of ${positives}` : `${hits} of ${positives}`, false_alarms ?? "–", ap?.toFixed(2) ?? "–"];
      return element("tr", "", ...cells.map((cell) => element("td", "", String(cell))));
    }),
  );
});
