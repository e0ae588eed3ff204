// What both pages use. Users' text enters the page as text nodes, and plotly through `plain`.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const [BLUE, ORANGE, GREEN, PURPLE, GREY] = ["#2563c9", "#e8590c", "#1a9160", "#8b4fc9", "#8793a6"];
const PALETTE = [BLUE, GREEN, PURPLE, "#d9a400", "#d6457f", "#12a5b8", "#8a5a2b", "#566173"];

const byId = (id) => document.getElementById(id);
const column = (rows, index) => rows.map((row) => row[index]);
const colour = (index) => PALETTE[index % PALETTE.length];
const largest = (values) => values.reduce((a, b) => Math.max(a, b));
const smallest = (values) => values.reduce((a, b) => Math.min(a, b));

// Plotly reads HTML in its labels.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const labels = data.labels.map(plain);
const { signs } = data; // −1 for a cost. The data are in the user's signs
const INK = "#17233b";
// On a phone a swipe must scroll the page, so charts neither zoom nor have a toolbar there.
const STILL = matchMedia("(max-width: 700px), (any-pointer: coarse)").matches;

function number(value, digits = 5) {
  if (value === null || value === undefined) return "–";
  if (typeof value !== "number") return value;
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e12)) return value.toExponential(2);
  const precision = size < 10 ** digits ? { maximumSignificantDigits: digits } : { maximumFractionDigits: 0 };
  return (value + 0).toLocaleString("en", precision);
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function fillTable(id, header, rows) {
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, number(cell))));
  byId(id).replaceChildren(line("th", header), ...rows.map((row) => line("td", row)));
}

const describe = (row) => row.map((value, index) => plain(`${data.objectives[index]}: ${number(value)} ${data.units[index]}`)).join("<br>");

function axis(text, more) {
  const title = { text, standoff: 8 };
  return { title, gridcolor: "#edf0f5", zerolinecolor: "#d5dbe6", automargin: true, exponentformat: "power", minexponent: 6, separatethousands: true, ...more };
}

function draw(target, traces, xaxis, yaxis, more) {
  const layout = {
    font: { family: "system-ui, sans-serif", size: 12, color: "#3d4a61" },
    margin: { l: 10, r: 10, t: 30, b: 10 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hovermode: "closest",
    hoverlabel: { namelength: -1 },
    dragmode: STILL ? false : "zoom",
    xaxis: { fixedrange: STILL, ...xaxis },
    yaxis: { fixedrange: STILL, ...yaxis },
    modebar: { orientation: "v" },
    ...more,
  };
  if (!STILL) layout.margin = { ...layout.margin, r: 30 }; // the toolbar's own place
  const toolbar = { displayModeBar: STILL ? false : "hover", modeBarButtons: [["toImage", "resetScale2d"]], toImageButtonOptions: { format: "svg" } };
  return Plotly.react(target, traces, layout, { responsive: true, displaylogo: false, showTips: false, doubleClick: "reset", ...toolbar });
}

function points(rows, [across, up], name, marker) {
  return { x: column(rows, across), y: column(rows, up), name, marker, mode: "markers", hoverinfo: "text", hovertext: rows.map(describe) };
}

const RING = { symbol: "circle-open", size: 15, color: GREY, line: { width: 1.2 } };
const panel = (id) => byId(id).appendChild(element("div", {}));

// Rules and the logged behaviour each have a look of their own. Constant actions share one.
const rivals = data.baselines.filter(({ kind }) => kind !== "constant");
const constants = data.baselines.filter(({ kind }) => kind === "constant");
const rivalColour = (name) => ["#0b7a4b", "#c2255c", "#7048a8", "#a06a00"][rivals.findIndex((one) => one.name === name) % 4] ?? "#566173";

// `meansOf` gives a baseline's vector, `place` where to draw that, and `bars` any error bars.
function baselinePoints(meansOf, place, bars = () => ({})) {
  const trace = (members, name, marker) => {
    const places = members.map((one) => place(meansOf(one), one));
    const hovertext = members.map((one) => `${plain(one.name)}<br>${describe(meansOf(one))}`);
    const symbol = places.map((at) => (at.beyond ? "x-open" : marker.symbol));
    const note = places.some((at) => at.beyond) ? " (hollow: off the chart)" : "";
    return { x: column(places, 0), y: column(places, 1), name: plain(name) + note, marker: { ...marker, symbol }, mode: "markers", hoverinfo: "text", hovertext, ...bars(members, marker.color) };
  };
  const known = constants.filter(meansOf);
  return [
    ...(known.length ? [trace(known, "constant actions", { symbol: "x", size: 10, color: rivalColour() })] : []),
    ...rivals.filter(meansOf).map((one) => trace([one], one.name, { symbol: "diamond", size: 14, color: rivalColour(one.name), line: { color: "white", width: 1 } })),
  ];
}

const level = (name, x, y) => ({ x, y, name: plain(name), mode: "lines", line: { color: rivalColour(name), width: 1.5, dash: "dot" } });

// Each score of `data.charts` through training. `names` are those of the groups.
function learningCurves(names, first) {
  const [score, clock] = [byId("score"), byId("clock")];
  score.append(...data.charts.map((chart, index) => new Option(chart.title, index)));
  score.value = Math.max(data.charts.findIndex(({ key }) => key === first), 0);
  const show = () => {
    const chart = data.charts[score.value];
    for (const option of clock.options) option.disabled = !chart[option.value];
    if (!chart[clock.value]) clock.value = chart.steps ? "steps" : "seconds";
    const lines = chart[clock.value];
    const traces = lines.flatMap(({ group, x, mean, low, high, final }) => {
      const color = colour(group);
      const shared = { legendgroup: String(group), showlegend: false };
      const edge = { ...shared, x, mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
      const band = low ? [{ ...edge, y: low }, { ...edge, y: high, fill: "tonexty", fillcolor: `${color}26` }] : [];
      const line = { ...shared, showlegend: true, x, y: mean, name: names[group], mode: "lines+markers", marker: { size: 4 }, line: { color, dash: low || names.length === 1 ? "solid" : "dash" } };
      if (!final) return [...band, line];
      const error_y = final.low === null ? {} : { array: [final.high - final.mean], color };
      const marker = { color, size: 11, symbol: final.low === null ? "diamond-open" : "diamond", line: { width: final.low === null ? 2 : 0 } };
      return [...band, line, { ...shared, showlegend: names.length === 1, x: [final.x], y: [final.mean], name: "final measurement", mode: "markers", marker, error_y }];
    });
    const ends = [0, largest(traces.flatMap(({ x }) => x))];
    traces.push(...Object.entries(chart.levels).map(([name, value]) => level(name, ends, [value, value])));
    byId("scope").textContent = `This scores the ${chart.scores}.`;
    const across = clock.value === "steps" && chart.title.startsWith("Predicted") ? "updates" : clock.value;
    draw("progress", traces, axis(across, { rangemode: "tozero" }), axis(STILL ? "" : chart.title), { showlegend: true });
  };
  score.onchange = clock.onchange = show;
  show();
}

// Calls `show` with two objectives' indices, now and whenever the reader picks others.
function onPair(show) {
  const menus = [byId("across"), byId("up")];
  let pair = [0, Math.min(1, labels.length - 1)];
  menus.forEach((menu, side) => {
    menu.append(...data.objectives.map((name, index) => new Option(name, index)));
    menu.value = pair[side];
    menu.onchange = () => {
      const other = menus[1 - side];
      if (other.value === menu.value) other.value = pair[side];
      pair = menus.map((one) => Number(one.value));
      show(pair);
    };
  });
  show(pair);
}
