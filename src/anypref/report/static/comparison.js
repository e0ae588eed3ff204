// The page that compares runs.
"use strict";

const { groups, definitions, exact } = data;
const names = groups.map((group) => `${plain(group.name)} (${group.effort})`);
const HEADLINE = ["default.expected_utility", "default.regret", "direct.expected_utility", "direct.regret", "front.hypervolume", "front.policies"];
const headline = definitions.filter(({ key }) => HEADLINE.includes(key));

function glance(target, { key, heading, scores }) {
  const traces = groups.flatMap((group, index) => {
    if (!(key in group.summary)) return [];
    const { seeds, mean, interval } = group.summary[key];
    const color = colour(index);
    const error_x = interval ? { array: [interval[1] - mean], arrayminus: [mean - interval[0]], color, width: 5 } : {};
    const hovertext = seeds.map((value, seed) => `seed ${group.seeds[seed]}: ${number(value)}`);
    const common = { mode: "markers", hoverinfo: "text", showlegend: false };
    if (!interval) return [{ ...common, x: seeds, y: [index], hovertext, marker: { color, size: 9, symbol: "circle-open", line: { width: 2 } } }];
    return [
      { ...common, x: seeds, y: seeds.map(() => index + 0.22), hovertext, marker: { color, size: 7, opacity: 0.5 } },
      { ...common, x: [mean], y: [index], hovertext: `mean: ${number(mean)}`, error_x, marker: { color, size: 12, symbol: "diamond" } },
    ];
  });
  const levels = data.levels.filter(([, own]) => typeof own[key] === "number");
  traces.push(...levels.map(([name, own]) => level(name, [own[key], own[key]], [-0.7, groups.length])));
  target.style.height = `${115 + 62 * groups.length}px`;
  // Names stand above their rows, which leaves a phone's whole width to the figures.
  const annotations = names.map((text, index) => ({ text, xref: "paper", x: 0, xanchor: "left", y: index - 0.17, yanchor: "bottom", showarrow: false, font: { color: colour(index) }, bgcolor: "white" }));
  const alone = annotations.filter((_, index) => groups[index].seeds.length === 1);
  annotations.push(...alone.map((name) => ({ ...name, text: "one seed: no interval", y: name.y + 0.27, yanchor: "top", font: { color: GREY } })));
  const rows = { visible: false, fixedrange: true, range: [groups.length - 0.5, -0.6] };
  draw(target, traces, axis(`${heading}<br>scores the ${scores}`), rows, { annotations, showlegend: levels.length > 0, margin: { l: 20, r: 20, t: 26, b: 10 } });
}

function fronts(pair) {
  const symbols = ["circle", "x-thin-open", "cross-thin-open", "diamond-open", "square-open"];
  const traces = data.fronts.map((seeds, index) => {
    const marker = { color: colour(index), size: index ? 11 : 8, opacity: 0.7, symbol: symbols[index % symbols.length], line: { width: index ? 2 : 0 } };
    return points(seeds.flat(), pair, names[index], marker);
  });
  traces.push(...baselinePoints((one) => one.means, (means) => pair.map((index) => means[index])));
  if (exact) traces.unshift(points(exact, pair, "exact", { ...RING, size: 17 }));
  draw("fronts", traces, axis(labels[pair[0]]), axis(labels[pair[1]], { visible: labels.length > 1 }), { showlegend: true });
}

function curves(id, across, up) {
  const traces = data[id].map((seeds, index) => {
    const [x, y] = [0, 1].map((side) => seeds.flatMap((seed) => [...seed[side], null]));
    return { x, y, name: names[index], mode: "lines", line: { color: colour(index), width: 1.5 } };
  });
  draw(id, traces.filter(({ x }) => x.some(Boolean)), axis(across), axis(up), { showlegend: true });
}

function estimate(row) {
  if (!row) return null;
  const ends = [...new Set(row.interval?.map((end) => number(end)))];
  const interval = element("small", {}, ["one seed", "in every seed", ends.join(" to ")][ends.length]);
  return element("span", {}, number(row.mean), interval);
}

headline.map(() => panel("glance")).forEach((target, index) => glance(target, headline[index]));
onPair(fronts);
if (byId("progress")) learningCurves(names, "measured.expected_utility");
if (byId("errors")) curves("errors", "iteration", "max CCS error");
const units = [...new Set(groups.flatMap((group) => Object.keys(group.budget)))];
const heads = groups.map((group) => element("span", {}, group.name, element("small", {}, group.effort)));
const titled = ({ heading, scores }) => element("span", {}, heading, element("small", {}, scores));
fillTable("summary", ["", ...heads], definitions.map((one) => [titled(one), ...groups.map((group) => estimate(group.summary[one.key]))]));
fillTable("runs", ["Run", "Group", "Seed", ...units.map((unit) => `Training ${unit}`), ...column(headline, "heading")], groups.flatMap((group) =>
  group.runs.map((run, index) => [run, group.name, String(group.seeds[index]), ...units.map((unit) => group.budget[unit]?.seeds[index]), ...headline.map(({ key }) => group.summary[key]?.seeds[index])])));
