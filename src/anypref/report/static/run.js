// The page of one run. Each view of the front returns a function that highlights a policy in it.
"use strict";

const { returns, ranges, exact, behaviour } = data;
const logged = behaviour && column(behaviour.returns, 0);
const count = labels.length;
const crowded = returns.length > 300;
const dot = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);
const chosenRow = () => Number(byId("chosen").dataset.row);
const CHOSEN = { size: 17, color: ORANGE, line: { color: "white", width: 2 } };

function normalised(weights) {
  const total = weights.reduce((a, b) => a + b);
  return weights.map((weight) => weight / total);
}

function best(weights) {
  const utilities = (data.merits ?? returns).map((row) => dot(row, weights));
  const row = utilities.indexOf(largest(utilities));
  const rounding = 1e-11 * dot(returns[row].map(Math.abs), weights) + 1e-300;
  return { row, clear: utilities.every((value, other) => other === row || value < utilities[row] - rounding) };
}

// The policy for the sliders, and short weights under which the agent picks that same one.
function select(importance) {
  const shares = normalised(importance.some(Boolean) ? importance : importance.map(() => 1));
  const weigh = (values) => normalised(values.map((value, index) => value / ranges[index]));
  let weights = weigh(shares);
  // Rounding would decide a tie, and not alike here and in the agent.
  if (!best(weights).clear) weights = weigh(shares.map((share, index) => share + 1e-4 / Math.sqrt(index + 2)));
  const { row } = best(weights);
  for (let digits = 3; digits < 17; digits++) {
    const short = weights.map((weight) => Number(weight.toPrecision(digits)));
    const found = best(short);
    if (found.clear && found.row === row) return { row, shares, weights: short };
  }
  return { row, shares, weights };
}

// The last trace is the highlight.
function highlighter(id, traces, place) {
  const last = traces.length - 1;
  const redraw = (row) => {
    const [x, y] = place(row);
    Plotly.restyle(id, { x: [x], y: [y] }, last);
  };
  redraw(chosenRow());
  if (!crowded || id === "sea") return redraw; // animating would drop the sea's heatmap
  return (row) => {
    const [x, y] = place(row);
    // This leaves the other traces alone, and so keeps up. A newer move rejects its promise.
    const timing = { mode: "immediate", transition: { duration: 0 }, frame: { duration: 0, redraw: false } };
    Plotly.animate(id, { data: [{ x, y }], traces: [last] }, timing).catch(() => {});
  };
}

const chosenPoint = () => ({ name: "chosen", mode: "markers", marker: CHOSEN, hoverinfo: "skip" });

const loggedPoint = (pair) => points([logged], pair, "logged behaviour", { symbol: "diamond", size: 14, color: GREEN });

function scatter(id) {
  const pair = [0, Math.min(1, count - 1)];
  const front = points(returns, pair, data.label, { size: crowded ? 5 : 9, color: BLUE });
  if (!crowded && data.intervals.flat(2).some(Boolean)) {
    const side = (index, which) => column(column(data.intervals, index), which);
    const bars = (index) => ({ array: side(index, 1), arrayminus: side(index, 0), color: "#a9bfe6", thickness: 1, width: 0 });
    Object.assign(front, { error_x: bars(pair[0]), error_y: bars(pair[1]) });
  }
  const chosen = chosenPoint();
  if (count === 3) {
    const colorbar = { title: { text: labels[2], side: "right" }, thickness: 12, outlinewidth: 0, exponentformat: "power", minexponent: 6 };
    front.marker = { size: crowded ? 6 : 13, color: column(returns, 2), colorscale: "Viridis", colorbar };
    chosen.marker = { symbol: "circle-open", size: 23, color: ORANGE, line: { width: 3 } };
  }
  const traces = [...(exact ? [points(exact, pair, data.exact_name, { ...RING, size: count === 3 ? 18 : 15 })] : []), front, ...(logged ? [loggedPoint(pair)] : []), chosen];
  draw(id, traces, axis(labels[0]), axis(labels[pair[1]], { visible: count > 1 }));
  return highlighter(id, traces, (row) => pair.map((index) => [returns[row][index]]));
}

const ends = (rows) => [smallest, largest].map((end) => labels.map((_, index) => end(column(rows, index))));
const [lows, highs] = ends(returns);
const [bottoms, tops] = ends(logged ? [...returns, logged] : returns);
const height = (row) => row.map((value, i) => (tops[i] > bottoms[i] ? (value - bottoms[i]) / (logged ? tops[i] - bottoms[i] : ranges[i]) : 0.5));
const heights = returns.map(height);

// Plotly's own parallel coordinates need WebGL, which many office machines lack.
function parallel(id) {
  const x = labels.map((_, index) => index);
  const opacity = Math.max(0.04, Math.min(0.5, 2 / Math.sqrt(returns.length)));
  // Lines of one trace don't darken where they cross, so several traces show the density.
  const layers = Array.from({ length: Math.min(32, returns.length) }, (_, layer) => {
    const rows = heights.filter((_, row) => row % 32 === layer);
    const line = { color: BLUE, width: 1 };
    return { x: rows.flatMap(() => [...x, null]), y: rows.flatMap((row) => [...row, null]), mode: "lines", line, opacity, hoverinfo: "skip" };
  });
  if (logged) layers.push({ x, y: height(logged), mode: "lines", line: { color: GREEN, width: 2.5, dash: "dash" }, hovertext: "logged behaviour", hoverinfo: "text" });
  const traces = [...layers, { mode: "lines+markers", line: { color: ORANGE, width: 3.5 }, marker: { size: 10 }, hoverinfo: "skip" }];
  const end = (values, y, yanchor) => x.map((index) => ({ x: index, y, yanchor, text: number(values[index], 3), showarrow: false, bgcolor: "white" }));
  const annotations = [...end(tops, 1.02, "bottom"), ...end(bottoms, -0.02, "top")];
  const across = axis("", { tickvals: x, ticktext: labels, tickfont: { size: 14 }, gridcolor: GREY, zeroline: false, range: [-0.3, count - 0.7], fixedrange: true });
  draw(id, traces, across, { visible: false, range: [-0.1, 1.1], fixedrange: true }, { annotations, showlegend: false, margin: { l: 0, r: 0, t: 5, b: 10 } });
  return highlighter(id, traces, (row) => [x, heights[row]]);
}

function map(id) {
  const strengths = heights.map((row) => row.indexOf(largest(row)));
  const placed = (places, rows, name, marker) => ({ ...points(places, [0, 1], name, marker), hovertext: rows.map(describe) });
  const traces = labels.map((name, index) => {
    const own = (_, row) => strengths[row] === index;
    return placed(data.map.filter(own), returns.filter(own), name, { size: crowded ? 5 : 8, color: colour(index) });
  });
  if (exact) traces.push(placed(data.map.slice(returns.length), exact, data.exact_name, { ...RING, size: 13 }));
  traces.push({ ...chosenPoint(), showlegend: false });
  draw(id, traces, { visible: false }, { visible: false });
  return highlighter(id, traces, (row) => data.map[row].map((value) => [value]));
}

function sea(id) {
  const { rock, gold, routes } = data.sea;
  const z = rock.map((line, row) => line.map((solid, index) => (solid ? 2 : Number(gold[row][index] > 0))));
  const colorscale = [[0, "#dcebfa"], [0.5, "#ffd966"], [1, "#8c8378"]];
  const annotations = gold.flatMap((line, y) => line.flatMap((value, x) => (value ? [{ x, y, text: number(value), showarrow: false, font: { size: 10 } }] : [])));
  // A route stops at the edge of its treasure, and leaves the value legible.
  const path = (route) => [1, 0].map((side) => route.map(([y, x], step) => (gold[y][x] ? 0.55 * route[step][side] + 0.45 * route[step - 1][side] : route[step][side])));
  const line = (route) => ({ x: path(route)[0], y: path(route)[1], mode: "lines", line: { color: BLUE, width: 1.5 }, opacity: 0.45, hoverinfo: "skip" });
  const traces = [
    { type: "heatmap", z, zmin: 0, zmax: 2, colorscale, showscale: false, xgap: 1, ygap: 1, hoverinfo: "skip" },
    ...routes.map(line),
    { mode: "lines", line: { color: ORANGE, width: 4 }, hoverinfo: "skip" },
  ];
  const side = { visible: false, fixedrange: true };
  draw(id, traces, { ...side, range: [-0.5, z[0].length - 0.5] }, { ...side, range: [z.length - 0.5, -0.5] }, { annotations, showlegend: false, margin: { l: 0, r: 0, t: 0, b: 0 } });
  return highlighter(id, traces, (row) => path(routes[row]));
}

// Weights on two scaled objectives alone, and the best utility that each set of vectors offers there.
function slice(pair) {
  const weights = Array.from({ length: 201 }, (_, step) => [step / 200, 1 - step / 200]);
  const scaled = (row, side) => (row[pair[side]] - data.box[0][pair[side]]) / data.box[1][pair[side]];
  const surface = (rows) => weights.map(([a, b]) => largest(rows.map((row) => a * scaled(row, 0) + b * scaled(row, 1))));
  const known = data.exact_name === "exact" ? { optimal: exact } : { published: exact };
  const sets = logged ? { estimated: returns, "logged behaviour": [logged] } : data.label === "predicted" ? { predicted: returns } : { ...known, "achieved, measured": returns, predicted: data.predicted };
  return { weights, utilities: Object.fromEntries(Object.entries(sets).filter(([, rows]) => rows).map(([name, rows]) => [name, surface(rows)])) };
}

function frontier(pair) {
  const { weights, utilities } = data.frontier ?? slice(pair);
  const styles = {
    optimal: { color: "#c3cad6", width: 7 },
    published: { color: "#c3cad6", width: 7 },
    "achieved, measured": { color: BLUE, width: 2 },
    "achieved, direct": { color: GREEN, width: 1.5, dash: "dash" },
    estimated: { color: BLUE, width: 2 },
    "logged behaviour": { color: GREEN, width: 1.5, dash: "dash" },
    predicted: { color: PURPLE, width: 1.5, dash: "dot" },
  };
  const traces = Object.entries(styles).filter(([name]) => name in utilities).map(([name, line]) => {
    const [x, y] = [0, 1].map((side) => weights.map((both, index) => (utilities[name][index] * both[side]) / Math.hypot(...both)));
    const hovertext = weights.map((both, index) => `${name}: ${number(utilities[name][index])}<br>at importance ${both.map((weight) => number(weight, 3)).join(", ")}`);
    return { x, y, name, line, hovertext, hoverinfo: "text", mode: "lines" };
  });
  draw("frontier", traces, ...pair.map((index) => axis(`utility along ${labels[index]}`)), { showlegend: true });
}

function learning() {
  const curve = (x, y, name, color) => ({ x, y, name, mode: "lines+markers", line: { color } });
  if (data.progress) draw("progress", [curve(...data.progress, "", BLUE)], axis("steps"), axis(data.progress_name));
  if (data.iterations) {
    const [x, error, bound] = ["iteration", "max_ccs_error", "bound"].map((key) => column(data.iterations, key));
    const traces = [curve(x, error, "max CCS error", BLUE), curve(x, bound, "estimated bound", GREY)];
    const known = traces.filter((trace) => trace.y.some((value) => value !== null));
    draw("iterations", known, axis("iteration", { dtick: Math.ceil(x.length / 10) }), axis("utility", { rangemode: "tozero" }), { showlegend: true });
  }
  if (!data.curves) return;
  const { steps: x, mean, low, high } = data.curves;
  labels.map(() => panel("curves")).forEach((target, index) => {
    const edge = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
    const traces = [
      { ...edge, y: low[index] },
      { ...edge, y: high[index], fill: "tonexty", fillcolor: "#2563c922" },
      { x, y: mean[index], name: "", line: { color: BLUE, width: 2 } },
    ];
    draw(target, traces, axis("steps"), axis(labels[index]), { showlegend: false, margin: { l: 10, r: 10, t: 10, b: 10 } });
  });
}

const sliders = data.objectives.map((name, index) => {
  const input = element("input", { type: "range", id: `slider-${index}`, min: 0, max: 100, step: 0.1, value: 50, disabled: returns.length < 2, oninput: update });
  const output = element("output", {});
  byId("sliders").append(element("label", { htmlFor: input.id }, name), input, output);
  return { input, output };
});
const views = [];

function update() {
  const { row, shares, weights } = select(sliders.map(({ input }) => input.valueAsNumber));
  sliders.forEach(({ output }, index) => (output.textContent = `${Math.round(100 * shares[index])}%`));
  const errors = data.intervals[row];
  const noisy = errors.flat().some(Boolean);
  const estimate = (mean, below, above) => number(mean) + (below || above ? ` (${number(mean - below, 4)} to ${number(mean + above, 4)})` : "");
  const rows = data.objectives.map((name, index) => {
    const total = data.totals ? [data.totals[row] && estimate(...data.totals[row][index])] : [];
    const beside = logged ? [estimate(...behaviour.returns[index]), estimate(...behaviour.gains[row][index])] : [`${number(lows[index], 3)} to ${number(highs[index], 3)}`];
    return [name, estimate(returns[row][index], ...errors[index]), ...total, ...beside];
  });
  fillTable("chosen", ["Objective", `${data.label} return`, ...(data.totals ? ["total"] : []), ...(logged ? ["logged return", "gain"] : ["returns on the front"])], rows);
  const episodes = number(data.episodes[row]);
  const measured = noisy ? `Means of ${episodes} episodes, with 95% intervals.` : `The same in all ${episodes} episodes.`;
  const unplayed = { predicted: "The network's estimates: not measured.", estimated: "Estimated on held-out rows, with 95% intervals. Weights favour the policies that the log is surer of." };
  byId("basis").textContent = unplayed[data.label] ?? measured;
  const words = data.command.join(weights.join(",")).split(/(?<= )(--[a-z]+)/);
  byId("command").replaceChildren(...words.map((word, index) => element("span", { className: index % 2 ? "flag" : "" }, word)));
  byId("copy").textContent = "Copy";
  if (row !== chosenRow()) views.forEach((highlight) => highlight(row));
  byId("chosen").dataset.row = row;
}

byId("copy").onclick = () => {
  getSelection().selectAllChildren(byId("command"));
  if (document.execCommand("copy")) byId("copy").textContent = "Copied";
};
for (const [title, value, note] of data.tiles) {
  panel("tiles").append(element("span", {}, title), element("strong", {}, number(value, 4)), element("span", {}, note));
}
for (const id of ["metrics", "log"]) if (byId(id)) fillTable(id, ...data[id]);
update(); // the table's height sets the front's
for (const [id, view] of Object.entries({ front: count > 3 ? parallel : scatter, profiles: parallel, map, sea })) {
  if (byId(id)) views.push(view(id));
}
if (count > 1) onPair(frontier);
learning();
