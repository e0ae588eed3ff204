// The controls of one run's page. They all follow `state`, which Back and Reload bring back.
"use strict";

const ARROWS = { ArrowRight: 5, ArrowUp: 5, ArrowLeft: -5, ArrowDown: -5 };
let views = [];
let shown = null; // what the views and tables hold

const remember = () => history.replaceState(state, "");

function slider(pane, id, index, moved) {
  const input = element("input", { type: "range", id: `${id}-${index}`, min: 0, max: 100, disabled: size < 2, autocomplete: "off" });
  input.oninput = () => {
    moved(input.valueAsNumber);
    update();
  };
  input.onkeydown = (event) => {
    if (!(event.key in ARROWS) || event.shiftKey || event.altKey || event.metaKey) return;
    event.preventDefault();
    input.valueAsNumber += ARROWS[event.key];
    input.oninput();
  };
  const output = element("output", {});
  byId(pane).append(element("label", { htmlFor: input.id }, data.objectives[index]), input, output);
  return { input, output };
}

// A bound runs from the worst to the best that any policy is sure of.
const reach = (index) => [smallest, largest].map((end) => end(column(tables[state.basis].worst.slice(0, listed().length), index)));

const sliders = labels.map((_, index) => slider("sliders", "slider", index, (value) => (state.importance[index] = value)));
const bounds = labels.map((_, index) => slider("bounds", "bound", index, (value) => {
  const [low, high] = reach(index);
  const unit = 10 ** Math.floor(Math.log10((high - low || data.ranges[index]) / 100));
  state.limits[index] = value ? shortened(low + (value / 100) * (high - low), index, -1, unit) : null;
  Object.assign(state, { caps: unset(), stranded: false });
}));

// `stranded` is for a policy that no bounds set apart. It is shown, and has no command.
function pickRow(row) {
  const goal = boundsFor(row);
  Object.assign(state, { mode: "bounds", row, stranded: !goal }, goal ?? { limits: unset(), caps: unset() });
  update();
  remember();
}

function showControls() {
  for (const mode of ["importance", "bounds"]) {
    byId(`${mode}-pane`).hidden = mode !== state.mode;
    byId(`by-${mode}`).setAttribute("aria-pressed", mode === state.mode);
  }
  sliders.forEach(({ input, output }, index) => (input.value = output.textContent = state.importance[index]));
  bounds.forEach(({ input, output }, index) => {
    const [limit, [low, high]] = [state.limits[index], reach(index)];
    if (input !== document.activeElement || limit === null) input.value = limit === null ? 0 : Math.max(1, (100 * (limit * signs[index] - low)) / (high - low || 1));
    output.textContent = limit === null ? "no bound" : `at ${signs[index] > 0 ? "least" : "most"} ${number(limit, 6)}`;
  });
  [byId("target").value, byId("view").value] = [state.target, state.basis];
}

function showCommand(words, about) {
  byId("command").parentElement.hidden = !words;
  byId("command").replaceChildren(...(words ?? []).flatMap((word, index) => [index ? " " : "", element("span", { className: word.startsWith("--") ? "flag" : "" }, word)]));
  byId("about-command").textContent = about;
  byId("copy").textContent = "Copy";
}

function update() {
  const weighed = state.mode === "importance";
  const pick = weighed ? byImportance(state.importance) : state.stranded ? { row: state.row } : byBounds(state);
  const row = (state.row = pick.row);
  showControls();
  const among = pick.meeting ? `. ${number(pick.meeting)} in bounds` : "";
  byId("picked").textContent = row < 0 ? "No policy is shown to meet these bounds" : `Policy ${number(row + 1)} of ${number(Math.max(listed().length, row + 1))}${among}`;
  byId("policy").hidden = byId("about-policy").hidden = row < 0;
  byId("chosen").dataset.row = row;
  if (!data.command) showCommand(null, "The run's own commands work at the discount that it learned at, so they are left out here.");
  else if (weighed) {
    const words = runCommand(pick.importance, row);
    const agrees = data.label === "measured" ? "It plays as many episodes as these figures had. They are new ones, so its means agree with these up to chance." : "It measures what this page could not.";
    showCommand(words, `${words.includes("--episodes") ? agrees : "It prints these figures."}${words.includes("SOURCE") ? " Put your environment in place of SOURCE." : ""}`);
  } else if (state.stranded) showCommand(null, "No bounds set this policy apart from its neighbours.");
  else showCommand(chooseCommand(state), "It prints these figures, and saves the choice. Without --no-confirm it searches near these bounds, and confirms on new episodes.");

  const now = { basis: state.basis, row, limits: String(activeLimits()) };
  if (row >= 0 && (now.basis !== shown?.basis || row !== shown.row)) showPolicy(row); // the table's height sets the front's
  if (now.basis !== shown?.basis) {
    views = Object.entries({ front: count > 3 ? parallel : scatter, profiles: parallel, map, sea }).filter(([id]) => byId(id)).map(([id, view]) => view(id));
  } else if (row !== shown.row || now.limits !== shown.limits) views.forEach((mark) => mark(row));
  shown = now;
}

function changing(change) {
  return () => {
    change();
    update();
  };
}

byId("target").append(...data.objectives.map((name, index) => new Option(name, index)));
byId("target").onchange = changing(() => Object.assign(state, { target: Number(byId("target").value), caps: unset(), stranded: false }));
byId("view").onchange = changing(() => {
  state.basis = byId("view").value;
  if (state.mode === "bounds" && state.row >= 0) pickRow(state.row);
  else Object.assign(state, { limits: unset(), caps: unset() });
});
byId("by-importance").onclick = changing(() => (state.mode = "importance"));
byId("by-bounds").onclick = changing(() => (state.mode = "bounds"));
for (const [id, step] of Object.entries({ previous: -1, next: 1 })) {
  byId(id).disabled = size < 2;
  byId(id).onclick = () => pickRow((Math.max(state.row, 0) + step + listed().length) % listed().length);
}
byId("copy").onclick = () => {
  getSelection().selectAllChildren(byId("command"));
  if (document.execCommand("copy")) byId("copy").textContent = "Copied";
};
// Not at each move of a slider, because browsers limit how often history may change.
for (const done of ["change", "click", "keyup"]) addEventListener(done, remember);

for (const [title, value, note] of data.tiles) {
  panel("tiles").append(element("span", {}, title), element("strong", {}, number(value, 4)), element("span", {}, note));
}
for (const id of ["metrics", "front_metrics", "log"]) if (byId(id)) fillTable(id, ...data[id]);
update();
rules.filter((rule) => rule.leads).forEach((rule, index) => {
  leads(`leads-${index}`, rule);
  if (!rule.wins) return;
  byId(`wins-${index}`).onclick = changing(() => {
    Object.assign(state, { mode: "importance", importance: [...rule.wins] });
    byId("tiles").scrollIntoView();
  });
});
if (count > 1) onPair(frontier);
learning();
