// What the page says of the picked policy: its figures, its spread, and a typical episode.
"use strict";

const BINS = 40;
const unpacked = (text) => new Float32Array(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
const { playback } = data;
const [samples, recorded] = playback ? [playback.samples, playback.steps].map(unpacked) : [];
const rules = rivals.filter(({ kind }) => kind === "rule");
const ruleSamples = rules.map((rule) => unpacked(rule.samples));
const noted = (text, note, className = "") => element("span", { className }, text, ...(note ? [element("small", {}, note)] : []));
const nameCell = (index) => noted(data.objectives[index], [data.units[index], signs[index] < 0 && "lower is better"].filter(Boolean).join(", "));

function figureCell(figures, format = number, className = "") {
  if (!figures) return null;
  const [mean, low, high] = figures;
  return noted(format(mean), low < high && `${number(low, 4)} to ${number(high, 4)}`, className);
}

function showFigures(row) {
  const bases = [state.basis, ...(data.totals ? [state.basis === "totals" ? "returns" : "totals"] : [])];
  const cell = (basis, index) => (basis === "totals" && !data.whole[row] ? null : figureCell(data[basis].figures?.[row][index] ?? [data[basis].means[row][index]]));
  const span = (index) => [...new Set([smallest, largest].map((end) => number(end(column(listed(), index)), 3)))].join(" to ");
  const titles = { totals: "total", returns: data.totals || !allWhole ? "discounted return" : "total" };
  fillTable("chosen", ["Objective", ...bases.map((basis) => titles[basis]), "on the front"], labels.map((_, index) => [nameCell(index), ...bases.map((basis) => cell(basis, index)), span(index)]));
  const episodes = number(data.episodes[row]);
  const measured = data.returns.doubt || data.totals?.doubt ? `Measured: means of ${episodes} episodes, with 95% intervals.` : "Measured, and the same in every episode.";
  const unplayed = { predicted: "The network's estimates: not measured.", estimated: "Estimated on held-out rows, with 95% intervals. Picks favour the policies that the log is surer of." };
  byId("basis").textContent = unplayed[data.label] ?? measured;
}

function showDifferences(rival, place, row) {
  const basis = rival.differences[state.basis] ? state.basis : "returns";
  const signed = (value) => (value > 0 ? "+" : "") + number(value, 4);
  const rows = labels.map((_, index) => {
    const difference = rival.differences[basis][row][index];
    const ends = difference.slice(1).map((end) => end * signs[index]);
    const verdict = smallest(ends) > 0 ? "better" : largest(ends) < 0 ? "worse" : "";
    const [theirs, cell] = [rival[basis][index][0], figureCell(difference, signed, verdict)];
    cell.append(element("small", {}, verdict || (ends.some(Boolean) ? "unclear" : "the same")));
    const ours = Math.abs(theirs + difference[0]) > 1e-5 * Math.abs(theirs) ? theirs + difference[0] : 0;
    return [nameCell(index), number(ours, 4), number(theirs, 4), cell];
  });
  fillTable(`against-${place}`, ["Objective", "this policy", rival.name, "difference"], rows);
  const what = basis === "totals" || (allWhole && !data.totals) ? "Totals" : "Discounted returns";
  const how = rival.kind === "rule" ? `on the same ${number(rival.episodes)} new episodes` : "on the same held-out episodes";
  const outright = rival.beaten_by?.includes(row) ? ` This policy beats ${rival.name} outright.` : "";
  byId(`verdict-${place}`).textContent = `${what} ${how}, with 95% intervals.${outright}`;
}

// A small picture from 0 to 100 each way, under a title and a note. Each path is [d, colour, width, more].
function strip(title, note, paths, ...below) {
  const node = (tag, attributes) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  };
  const picture = node("svg", { viewBox: "-2 -10 104 120", preserveAspectRatio: "none", role: "img", "aria-label": `${title}: ${note}` });
  picture.append(...paths.map(([d, stroke, width, more]) => node("path", { d, stroke, "stroke-width": width, ...more })));
  return element("div", { className: "strip" }, element("p", {}, element("span", {}, title), element("span", {}, note)), picture, ...below);
}

const every = (values, first, stride, length) => Array.from({ length }, (_, step) => values[first + step * stride]).filter(Number.isFinite);
const scale = (low, high) => (value) => (high > low ? (100 * (value - low)) / (high - low) : 50).toFixed(1);
const legend = (dashes) => rules.flatMap(({ name }) => [" ", element("b", { style: `color: ${rivalColour(name)}` }, name), dashes]);

function showSpread(row) {
  const own = labels.map((_, index) => every(samples, row * playback.each * count + index, count, playback.each));
  const what = allWhole ? "totals" : "discounted returns";
  byId("about-spread").replaceChildren(`The ${what} of ${own[0].length} single episodes. A taller bar holds more of them.`, ...legend(" is the row below."));
  byId("spread").replaceChildren(...own.map((values, index) => {
    const sets = [values, ...ruleSamples.map((theirs) => every(theirs, index, count, theirs.length / count))];
    const [low, high] = [smallest, largest].map((end) => end(sets.flat()));
    const x = scale(low, high);
    const bars = (set, lane) => {
      const heights = Array(BINS + 1).fill(0);
      for (const value of set) heights[Math.round((x(value) * BINS) / 100)]++;
      const bar = (height, bin) => `M${(100 * bin) / BINS - 1} ${(100 * (lane + 1)) / sets.length}v${(-8 - (82 * height) / largest(heights)) / sets.length}h2V${(100 * (lane + 1)) / sets.length}z`;
      return heights.map((height, bin) => (height ? bar(height, bin) : "")).join("");
    };
    const sorted = [...values].sort((a, b) => a - b);
    const [from, to] = [Math.floor, Math.ceil].map((round, side) => number(sorted[round((side ? 0.95 : 0.05) * (sorted.length - 1))], 3));
    const worst = number(signs[index] > 0 ? sorted[0] : sorted.at(-1), 3);
    const note = sorted[0] === sorted.at(-1) ? `always ${from}` : `9 in 10: ${from === to ? from : `${from} to ${to}`}. Worst: ${worst}`;
    const paths = sets.map((set, lane) => [bars(set, lane), "none", 0, { style: `fill: ${lane ? rivalColour(rules[lane - 1].name) : ORANGE}` }]);
    return strip(data.labels[index], note, paths, element("p", { className: "ends" }, ...[low, high].map((end) => element("span", {}, number(end, 3)))));
  }));
}

// All policies' traces share each axis, so that picking another shows what changes.
const width = playback?.columns.length;
const traceEnds = playback?.columns.map((_, index) => [smallest, largest].map((end) => end(every(recorded, index, width, recorded.length / width))));

function actionsInWords(first, last) {
  const { counts, starts, action_names: names } = playback;
  const runs = [];
  for (let step = first; (counts.length === 1 || names.length) && step < last; step++) {
    const parts = every(recorded, step * width, 1, counts.length);
    const name = names[parts.reduce((flat, part, index) => flat * counts[index] + part - starts[index], 0)] ?? parts[0];
    if (runs.at(-1)?.name === name) runs.at(-1).times++;
    else runs.push({ name, times: 1 });
  }
  const words = runs.slice(0, 30).map(({ name, times }) => (times > 1 ? `${name} (×${times})` : name));
  return runs.length ? `Actions: ${words.join(" → ")}${runs.length > 30 ? " …" : ""}` : "";
}

function showEpisode(row) {
  const spans = playback.spans.map((each) => each[row]);
  const [first, last, whole] = spans[0] ?? [0, 0];
  byId("actions").textContent = actionsInWords(first, last);
  if (first === last) {
    byId("episode").replaceChildren();
    return byId("about-episode").replaceChildren("No evaluation steps were left to record this policy. ", element("code", {}, "anypref analyse RUN --episodes 32"), " does.");
  }
  const steps = `${number(last - first)} step${last - first > 1 ? "s" : ""}`;
  const which = playback.each > 1 ? "the episode nearest to the median" : "its episode";
  byId("about-episode").replaceChildren(`The ${whole ? "" : "first "}${steps} of ${which}, from left to right.`, ...(spans.length > 1 ? legend(" is dashed, from the same start.") : []));
  const x = scale(0, largest(spans.map(([from, to]) => to - from)));
  byId("episode").replaceChildren(...playback.columns.map(([kind, name], index) => {
    const y = scale(...traceEnds[index]);
    const series = spans.map(([from, to]) => every(recorded, from * width + index, width, to - from));
    const line = (values) => values.map((value, step) => `${step ? "V" : "M0 "}${(100 - y(value)).toFixed(1)}H${x(step + 1)}`).join("");
    const paths = series.map((values, lane) => (lane ? [line(values), rivalColour(rules[lane - 1].name), 1.5, { "stroke-dasharray": "3 4" }] : [line(values), ORANGE, 2]));
    const ends = [...new Set([smallest, largest].map((end) => number(end(series[0]), 3)))];
    return kind === "total" ? strip(`${name} so far`, `reaches ${number(series[0].at(-1), 4)}`, paths) : strip(name, ends.join(" to "), paths);
  }));
}

function showPolicy(row) {
  showFigures(row);
  rivals.forEach((rival, place) => showDifferences(rival, place, row));
  if (playback) [showSpread, showEpisode].forEach((show) => show(row));
}
