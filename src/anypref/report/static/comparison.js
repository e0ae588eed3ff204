// The page that compares runs.
"use strict";

const { groups, titles, exact } = data;
const names = groups.map((group) => plain(group.name));
const HEADLINE = ["default.expected_utility", "default.regret", "direct.expected_utility", "direct.regret", "front.hypervolume", "front.policies"];
const headline = titles.filter(([key]) => HEADLINE.includes(key));

function glance(target, key, title) {
  const traces = groups.flatMap((group, index) => {
    if (!(key in group.summary)) return [];
    const { seeds, mean, interval } = group.summary[key];
    const color = colour(index);
    const error_x = interval ? { array: [interval[1] - mean], arrayminus: [mean - interval[0]], color, width: 5 } : {};
    const hovertext = seeds.map((value, seed) => `seed ${group.seeds[seed]}: ${number(value)}`);
    const common = { mode: "markers", hoverinfo: "text" };
    return [
      { ...common, x: seeds, y: seeds.map(() => index + 0.22), hovertext, marker: { color, size: 7, opacity: 0.5 } },
      { ...common, x: [mean], y: [index], hovertext: `mean: ${number(mean)}`, error_x, marker: { color, size: 12, symbol: "diamond" } },
    ];
  });
  target.style.height = `${90 + 36 * groups.length}px`;
  const rows = axis("", { tickvals: names.map((_, index) => index), ticktext: names, range: [groups.length - 0.4, -0.6], zeroline: false });
  draw(target, traces, axis(title), rows, { showlegend: false, margin: { l: 10, r: 10, t: 10, b: 10 } });
}

function fronts(pair) {
  const symbols = ["circle", "x-thin-open", "cross-thin-open", "diamond-open", "square-open"];
  const traces = data.fronts.map((seeds, index) => {
    const marker = { color: colour(index), size: index ? 11 : 8, opacity: 0.7, symbol: symbols[index % symbols.length], line: { width: index ? 2 : 0 } };
    return points(seeds.flat(), pair, names[index], marker);
  });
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
  if (!row?.interval || row.interval[0] === row.interval[1]) return row?.mean;
  const interval = element("small", {}, row.interval.map((end) => number(end)).join(" to "));
  return element("span", {}, number(row.mean), interval);
}

headline.map(() => panel("glance")).forEach((target, index) => glance(target, ...headline[index]));
onPair(fronts);
if (byId("progress")) curves("progress", "steps", data.progress_name);
if (byId("errors")) curves("errors", "iteration", "max CCS error");
fillTable("summary", ["", ...column(groups, "name")], [
  ["Seeds", ...groups.map((group) => group.seeds.length)],
  ...titles.map(([key, title]) => [title, ...groups.map((group) => estimate(group.summary[key]))]),
]);
fillTable("runs", ["Run", "Group", "Seed", ...column(headline, 1)], groups.flatMap((group) =>
  group.runs.map((run, index) => [run, group.name, String(group.seeds[index]), ...headline.map(([key]) => group.summary[key]?.seeds[index])])));
