// The charts of one run. Each view of the front returns a function that marks the pick in it.
"use strict";

const { exact } = data;
const crowded = size > 300;
const CHOSEN = { size: 17, color: ORANGE, line: { color: "white", width: 2 } };
const chosenPoint = () => ({ name: "chosen", mode: "markers", marker: CHOSEN, hoverinfo: "skip" });
const boundLines = () => ({ mode: "lines", line: { color: ORANGE, width: 1.5, dash: "dash" }, hoverinfo: "skip", showlegend: false });
const meansOf = (one) => one[state.basis] && column(one[state.basis], 0);
const knownFront = () => (state.basis === "returns" ? exact : null);
const NOWHERE = [[], []];

// Each objective's lowest and highest value to draw. A constant action far off can't squeeze the front.
function extents(more = []) {
  const rows = [...listed(), ...more, ...rivals.map(meansOf).filter(Boolean)];
  return labels.map((_, index) => {
    const [low, high] = [smallest, largest].map((end) => end(column(rows, index)));
    const reach = Math.max(high - low, data.ranges[index]);
    const near = constants.map(meansOf).filter(Boolean).map((row) => row[index]).filter((x) => x >= low - reach && x <= high + reach);
    return [Math.min(low, ...near), Math.max(high, ...near)];
  });
}

// The last two traces are the bounds and the pick. `nearest` gives the row for a place in the chart.
function picker(id, traces, bounds, place, nearest) {
  const chart = byId(id);
  const pickAt = ({ clientX, clientY, target }) => {
    const { left, bottom, width, height } = target.getBoundingClientRect();
    const [across, up] = [chart.layout.xaxis.range, chart.layout.yaxis.range];
    const pixels = (x, y) => [left + (width * (x - across[0])) / (across[1] - across[0]) - clientX, bottom - (height * (y - up[0])) / (up[1] - up[0]) - clientY];
    const distances = listed().map((_, row) => nearest(row, pixels));
    if (smallest(distances) < 40) pickRow(distances.indexOf(smallest(distances)));
  };
  // A press that doesn't move picks. One that does is a zoom or a scroll.
  chart.onpointerdown = (down) => {
    if (!nearest || down.button || !down.target.classList.contains("nsewdrag")) return;
    window.onpointercancel = window.onpointerup = (up) => {
      window.onpointercancel = window.onpointerup = null;
      if (up.type === "pointerup" && Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) < 8) pickAt(down);
    };
  };
  const last = [traces.length - 2, traces.length - 1];
  const lines = (row) => [bounds(), row < 0 ? NOWHERE : place(row)];
  const redraw = (row) => Plotly.restyle(id, { x: column(lines(row), 0), y: column(lines(row), 1) }, last);
  redraw(state.row);
  if (!crowded || id === "sea") return redraw; // animating would drop the sea's heatmap
  // This leaves the other traces alone, and so keeps up. A newer move rejects its promise.
  const timing = { mode: "immediate", transition: { duration: 0 }, frame: { duration: 0, redraw: false } };
  return (row) => Plotly.animate(id, { data: lines(row).map(([x, y]) => ({ x, y })), traces: last }, timing).catch(() => {});
}

const activeLimits = () => (state.mode === "bounds" ? state.limits.flatMap((limit, index) => (limit === null ? [] : [[index, limit]])) : []);
const joined = (segments) => [0, 1].map((side) => segments.flatMap((segment) => [...segment[side], null]));

function scatter(id) {
  const pair = [0, Math.min(1, count - 1)];
  const { means, figures } = data[state.basis];
  const rows = listed();
  const front = points(rows, pair, data.label, { size: crowded ? 5 : 9, color: BLUE });
  front.hovertext = rows.map((row, index) => `Policy ${index + 1}<br>${describe(row)}`);
  const bars = !crowded && figures ? figures.slice(0, rows.length) : [];
  const errors = (each, color) => {
    const bar = (index) => ({ array: each.map((x) => x[index][2] - x[index][0]), arrayminus: each.map((x) => x[index][0] - x[index][1]), color, thickness: 1, width: 0 });
    return each.length ? { error_x: bar(0), error_y: count > 1 ? bar(1) : {} } : {};
  };
  Object.assign(front, errors(bars, "#a9bfe6"));
  const chosen = chosenPoint();
  if (count === 3) {
    const colorbar = { title: { text: labels[2], side: "right" }, thickness: 12, outlinewidth: 0, exponentformat: "power", minexponent: 6 };
    front.marker = { size: crowded ? 6 : 13, color: column(rows, 2), colorscale: "Viridis", reversescale: signs[2] < 0, colorbar };
    chosen.marker = { symbol: "circle-open", size: 23, color: ORANGE, line: { width: 3 } };
  }
  const spans = extents([...(knownFront() ?? []), ...bars.flatMap((x) => [column(x, 1), column(x, 2)])]);
  const padded = (index, share) => spans[index].map((end, side) => end + (side ? 1 : -1) * share * (spans[index][1] - spans[index][0] || data.ranges[index]));
  const up = (values) => (count > 1 ? values : values.map(() => 0));
  const within = (row) => {
    const [x, y] = pair.map((index) => Math.min(Math.max(row[index], padded(index, 0.04)[0]), padded(index, 0.04)[1]));
    return Object.assign([x, ...up([y])], { beyond: x !== row[pair[0]] || y !== row[pair[1]] });
  };
  const rings = knownFront() ? [points(exact, pair, data.exact_name, { ...RING, size: count === 3 ? 18 : 15 })] : [];
  for (const trace of [...rings, front]) trace.y = up(trace.y);
  const traces = [...rings, ...baselinePoints(meansOf, within, (members, color) => errors(column(members, state.basis), `${color}88`)), front, boundLines(), chosen];
  const [across, upward] = [padded(0, 0.07), count > 1 ? padded(1, 0.07) : [-1, 1]];
  draw(id, traces, axis(labels[0], { range: across }), axis(labels[pair[1]], { visible: count > 1, range: upward }), { showlegend: true });
  const bounds = () => joined(activeLimits().filter(([index]) => index < 2).map(([index, x]) => (index ? [across, [x, x]] : [[x, x], upward])));
  const place = (row) => [[means[row][0]], up([means[row][pair[1]]])];
  return picker(id, traces, bounds, place, (row, pixels) => Math.hypot(...pixels(...place(row).flat())));
}

// From each objective's worst value, at 0, to its best.
function heightsBetween(spans) {
  const worstFirst = spans.map((ends, index) => (signs[index] < 0 ? [...ends].reverse() : ends));
  const height = (value, index) => {
    const [worst, best] = worstFirst[index];
    return Math.abs(best - worst) > 1e-6 * Math.abs(best) ? Math.min(Math.max((value - worst) / (best - worst), -0.02), 1.02) : 0.5;
  };
  return { worstFirst, height };
}

// Plotly's own parallel coordinates need WebGL, which many office machines lack.
function parallel(id) {
  const x = labels.map((_, index) => index);
  const { worstFirst, height } = heightsBetween(extents());
  const heights = data[state.basis].means.map((row) => row.map(height));
  const shown = heights.slice(0, listed().length);
  const opacity = Math.max(0.04, Math.min(0.5, 2 / Math.sqrt(shown.length)));
  const lines = (rows, line, more) => ({ x: rows.flatMap(() => [...x, null]), y: rows.flatMap((row) => [...row, null]), mode: "lines", line, hoverinfo: "skip", showlegend: false, ...more });
  // Lines of one trace don't darken where they cross, so several traces show the density.
  const layers = Array.from({ length: Math.min(32, shown.length) }, (_, layer) => lines(shown.filter((_, row) => row % 32 === layer), { color: BLUE, width: 1 }, { opacity }));
  const beside = (members, name, width, dash) => {
    const rows = members.map(meansOf).filter(Boolean).map((row) => row.map(height));
    return rows.length ? [lines(rows, { color: rivalColour(name), width, dash }, { name: plain(name), showlegend: true })] : [];
  };
  const others = [...beside(constants, "constant actions", 1, "dot"), ...rivals.flatMap((one) => beside([one], one.name, 2.5, "dash"))];
  const traces = [...layers, ...others, { ...boundLines(), line: { color: INK, width: 3 } }, { mode: "lines+markers", line: { color: ORANGE, width: 3.5 }, marker: { size: 10 }, hoverinfo: "skip", showlegend: false }];
  const font = { size: STILL && count > 6 ? 10 : 12 };
  const end = (side, y, yanchor) => x.map((index) => ({ x: index, y, yanchor, text: number(worstFirst[index][side], 3), font, showarrow: false, bgcolor: "white" }));
  const annotations = [...end(1, 1.03, "bottom"), ...end(0, -0.03, "top")];
  const ticktext = data.objectives.map((name, index) => plain(name) + (data.units[index] && `<br>${plain(data.units[index])}`));
  const across = axis("", { tickvals: x, ticktext, tickfont: { size: STILL ? 12 : 14 }, tickangle: STILL && count > 5 ? -90 : "auto", ticklabeloverflow: "allow", gridcolor: GREY, zeroline: false, range: [-0.4, count - 0.6], fixedrange: true });
  byId(id).style.minWidth = `${34 * count}px`;
  draw(id, traces, across, { visible: false, range: [-0.12, 1.12], fixedrange: true }, { annotations, showlegend: others.length > 0, margin: { l: 0, r: 0, t: 5, b: 10 } });
  const bounds = () => joined(activeLimits().map(([index, limit]) => [[index - 0.15, index + 0.15], [height(limit, index), height(limit, index)]]));
  const nearest = (row, pixels) => {
    const corners = x.map((index) => pixels(index, heights[row][index]));
    const next = Math.min(Math.max(corners.findLastIndex(([dx]) => dx <= 0) + 1, 1), count - 1);
    const [[x0, y0], [x1, y1]] = corners.slice(next - 1);
    return Math.abs(y0 + (y1 - y0) * Math.min(Math.max(x0 / (x0 - x1), 0), 1));
  };
  return picker(id, traces, bounds, (row) => [x, heights[row]], nearest);
}

function map(id) {
  const { height } = heightsBetween(extents());
  const rows = listed();
  const strengths = rows.map((row) => row.map(height)).map((row) => row.indexOf(largest(row)));
  const placed = (places, vectors, name, marker) => ({ ...points(places, [0, 1], name, marker), hovertext: vectors.map(describe) });
  const traces = data.objectives.map((name, index) => {
    const own = (_, row) => strengths[row] === index;
    return placed(data.map.filter(own), rows.filter(own), plain(name), { size: crowded ? 5 : 8, color: colour(index) });
  });
  if (knownFront()) traces.push(placed(data.map.slice(size + data.baselines.length), exact, data.exact_name, { ...RING, size: 13 }));
  traces.push(...baselinePoints(meansOf, (_, one) => data.map[size + data.baselines.indexOf(one)]));
  traces.push(boundLines(), { ...chosenPoint(), showlegend: false });
  draw(id, traces, { visible: false }, { visible: false });
  return picker(id, traces, () => NOWHERE, (row) => data.map[row].map((value) => [value]), (row, pixels) => Math.hypot(...pixels(...data.map[row])));
}

function sea(id) {
  const { rock, gold, routes, baselines } = data.sea;
  const z = rock.map((line, row) => line.map((solid, index) => (solid ? 2 : Number(gold[row][index] > 0))));
  const colorscale = [[0, "#dcebfa"], [0.5, "#ffd966"], [1, "#8c8378"]];
  const annotations = gold.flatMap((line, y) => line.flatMap((value, x) => (value ? [{ x, y, text: number(value), showarrow: false, font: { size: 10 } }] : [])));
  // A route stops at the edge of its treasure, and leaves the value legible.
  const path = (route) => [1, 0].map((side) => route.map(([y, x], step) => (gold[y][x] ? 0.55 * route[step][side] + 0.45 * route[step - 1][side] : route[step][side])));
  const line = (route) => ({ x: path(route)[0], y: path(route)[1], mode: "lines", line: { color: BLUE, width: 1.5 }, opacity: 0.45, hoverinfo: "skip", showlegend: false });
  const traces = [
    { type: "heatmap", z, zmin: 0, zmax: 2, colorscale, showscale: false, xgap: 1, ygap: 1, hoverinfo: "skip" },
    ...routes.map(line),
    ...Object.entries(baselines).map(([name, route]) => ({ ...level(name, ...path(route)), line: { color: rivalColour(name), width: 6, dash: "dot" } })),
    boundLines(),
    { mode: "lines", line: { color: ORANGE, width: 4 }, hoverinfo: "skip", showlegend: false },
  ];
  const side = { visible: false, fixedrange: true };
  draw(id, traces, { ...side, range: [-0.5, z[0].length - 0.5] }, { ...side, range: [z.length - 0.5, -0.5] }, { annotations, showlegend: true, margin: { l: 0, r: 0, t: 0, b: 0 } });
  return picker(id, traces, () => NOWHERE, (row) => path(routes[row]));
}

// The best utility that some vectors offer at each of some weights on two scaled objectives.
function surface(rows, pair, weights) {
  const scaled = (row, side) => (signs[pair[side]] * row[pair[side]] - data.box[0][pair[side]]) / data.box[1][pair[side]];
  return weights.map(([a, b]) => largest(rows.map((row) => a * scaled(row, 0) + b * scaled(row, 1))));
}

function slice(pair) {
  const weights = Array.from({ length: 201 }, (_, step) => [step / 200, 1 - step / 200]);
  const front = data.returns.means.slice(0, data.front_size);
  const known = data.exact_name === "exact" ? { optimal: exact } : { published: exact };
  const sets = data.label === "measured" ? { ...known, "achieved, measured": front, predicted: data.predicted } : { [data.label]: front };
  return { weights, utilities: Object.fromEntries(Object.entries(sets).filter(([, rows]) => rows).map(([name, rows]) => [name, surface(rows, pair, weights)])) };
}

function frontier(pair) {
  const { weights, utilities } = data.frontier ?? slice(pair);
  const styles = {
    optimal: { color: "#c3cad6", width: 7 },
    published: { color: "#c3cad6", width: 7 },
    "achieved, measured": { color: BLUE, width: 2 },
    "achieved, direct": { color: "#12a5b8", width: 1.5, dash: "dash" },
    estimated: { color: BLUE, width: 2 },
    predicted: { color: PURPLE, width: 1.5, dash: "dot" },
  };
  const curve = (name, line, values) => {
    const [x, y] = [0, 1].map((side) => weights.map((both, index) => (Math.max(values[index], 0) * both[side]) / Math.hypot(...both)));
    const hovertext = weights.map((both, index) => `${plain(name)}: ${number(values[index])}<br>at importance ${both.map((weight) => number(weight, 3)).join(", ")}`);
    return { x, y, name: plain(name), line, hovertext, hoverinfo: "text", mode: "lines" };
  };
  const traces = Object.entries(styles).filter(([name]) => name in utilities).map(([name, line]) => curve(name, line, utilities[name]));
  for (const [name, members] of [...rivals.map((one) => [one.name, [one]]), ["constant actions", constants]]) {
    if (members.length) traces.push(curve(name, level(name).line, surface(members.map((one) => column(one.returns, 0)), pair, weights)));
  }
  draw("frontier", traces, ...pair.map((index) => axis(`utility along ${plain(data.objectives[index])}`)), { showlegend: true });
}

// How far the run is ahead of a rule, as each objective in turn takes more of the importance.
function leads(target, rule) {
  const traces = rule.leads.slice(0, count === 2 ? 1 : count).flatMap(([mean, margin], index) => {
    const x = mean.map((_, step) => (100 * step) / (mean.length - 1));
    const edge = (side) => ({ x, y: mean.map((value, step) => value + side * margin[step]), mode: "lines", line: { width: 0 }, hoverinfo: "skip", showlegend: false, legendgroup: String(index) });
    return [edge(-1), { ...edge(1), fill: "tonexty", fillcolor: `${colour(index)}22` }, { x, y: mean, name: plain(data.objectives[index]), mode: "lines", line: { color: colour(index) }, legendgroup: String(index) }];
  });
  const up = axis("the run's lead", { tickformat: ".0%", zerolinecolor: rivalColour(rule.name), zerolinewidth: 2, rangemode: "tozero" });
  draw(target, traces, axis("the objective's share of the importance", { ticksuffix: "%" }), up, { showlegend: true });
}

function learning() {
  const curve = (x, y, name, color) => ({ x, y, name, mode: "lines+markers", line: { color } });
  if (data.charts.length) learningCurves(["quick checks"], data.first_chart);
  if (data.iterations) {
    const [x, error, bound] = ["iteration", "max_ccs_error", "bound"].map((key) => column(data.iterations, key));
    const traces = [curve(x, error, "max CCS error", BLUE), curve(x, bound, "estimated bound", GREY)];
    const known = traces.filter((trace) => trace.y.some((value) => value !== null));
    draw("iterations", known, axis("iteration", { dtick: Math.ceil(x.length / 10) }), axis("utility", { rangemode: "tozero" }), { showlegend: true });
  }
  if (!data.curves) return;
  const { steps: x, mean, low, high } = data.curves;
  labels.map(() => panel("curves")).forEach((target, index) => {
    const edge = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip", showlegend: false };
    const traces = [
      { ...edge, y: low[index] },
      { ...edge, y: high[index], fill: "tonexty", fillcolor: "#2563c922" },
      { x, y: mean[index], name: "", line: { color: BLUE, width: 2 }, showlegend: false },
      ...rivals.filter((one) => one.totals).map(({ name, totals }) => level(name, [x[0], x.at(-1)], [totals[index][0], totals[index][0]])),
    ];
    draw(target, traces, axis("steps"), axis(""), { showlegend: true, title: { text: labels[index], font: { size: 13 }, x: 0.02 }, legend: { x: 1, xanchor: "right", y: 1, yanchor: "bottom", orientation: "h" } });
  });
}

