// The policy that importances or bounds pick, and the command for it. This mirrors `anypref run`
// and `Goal.solve`, and tests/report/test_browser.py checks that they agree.
"use strict";

const count = labels.length;
const size = data.returns.means.length;
const allWhole = data.whole.every(Boolean);
const dot = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);
const gains = (row) => row.map((value, index) => value * signs[index]); // higher is better in all
const unset = () => labels.map(() => null);

// `limits` are the worst values to accept and `caps` the best, which only a click ever needs.
const state = {
  stamp: data.stamp,
  basis: data.totals && allWhole && !data.exact && data.label !== "predicted" ? "totals" : "returns",
  mode: "importance",
  importance: labels.map(() => 50),
  target: 0,
  limits: unset(),
  caps: unset(),
  row: 0,
};
if (history.state?.stamp === data.stamp) Object.assign(state, history.state);

// Policies that are non-dominated only in totals come after the front.
const listed = () => data[state.basis].means.slice(0, state.basis === "totals" ? size : data.front_size);
const merits = data.merits ?? data.returns.means.map(gains);

// The row, and the importance to give `anypref run`: the sliders' own, unless that is a tie.
function byImportance(given) {
  const best = (importance) => {
    const weights = importance.map((value, index) => value / data.ranges[index]);
    const utilities = merits.map((row) => dot(row, weights));
    const row = utilities.indexOf(largest(utilities));
    const rounding = 1e-11 * dot(merits[row].map(Math.abs), weights) + 1e-300;
    return { row, importance, clear: utilities.every((value, other) => other === row || value < utilities[row] - rounding) };
  };
  const plainly = best(given.some(Boolean) ? given : given.map(() => 1));
  // Rounding would decide a tie, and not alike here and in the agent.
  return plainly.clear ? plainly : best(plainly.importance.map((value, index) => Number((value + 0.1 / Math.sqrt(index + 2)).toFixed(3))));
}

function spreads(rows) {
  return labels.map((_, index) => {
    const [low, high] = [smallest, largest].map((end) => end(column(rows, index)));
    const magnitude = Math.max(-low, high) || 1;
    return { low, high, range: high - low > 1e-6 * magnitude ? high - low : magnitude };
  });
}

// For returns and totals: each policy's surest ends, and its merits scaled from 0 to 1.
const tables = Object.fromEntries(["returns", "totals"].filter((basis) => data[basis]).map((basis) => {
  const { means, doubt, merits: cautious } = data[basis];
  const values = means.map(gains);
  const [worst, best] = [-1, 1].map((side) => values.map((row, n) => row.map((value, m) => value + side * (doubt?.[n][m][Number(side > 0)] ?? 0))));
  const box = spreads(cautious ?? values);
  const scaled = (cautious ?? values).map((row) => row.map((value, m) => (value - box[m].low) / box[m].range));
  return [basis, { worst, best, scaled, spread: spreads(values) }];
}));
const discounted = () => state.basis === "returns" && Boolean(data.totals || !allWhole);

// The row that `choose --no-confirm` gives, or −1, and how many meet the bounds.
function byBounds({ target, limits, caps }) {
  const { worst, best, scaled, spread } = tables[state.basis];
  const bounded = [...limits, ...caps].some((limit) => limit !== null);
  const inside = (limit, m, gap) => limit === null || gap(limit * signs[m]) >= -1e-6 * Math.max(Math.abs(limit), spread[m].range / 10);
  const values = scaled.map((row, n) => {
    const usable = data.whole[n] || data.gamma < 1 || !bounded;
    const meets = limits.every((limit, m) => inside(limit, m, (x) => worst[n][m] - x)) && caps.every((cap, m) => inside(cap, m, (x) => x - best[n][m]));
    return usable && meets ? row[target] + (1e-6 * row.reduce((a, b) => a + b)) / count : -Infinity;
  });
  const meeting = values.slice(0, listed().length).filter(Number.isFinite).length;
  return { row: values.some(Number.isFinite) ? values.indexOf(largest(values)) : -1, meeting };
}

// A value with costs negated, as a short number in the user's signs. `side` is the way to round.
function shortened(value, index, side, unit) {
  const nearest = Math.round(value / unit);
  const whole = Math.abs(nearest * unit - value) <= 5e-7 * Math.abs(value) ? nearest : Math[side < 0 ? "floor" : "ceil"](value / unit);
  return Number((whole * unit * signs[index]).toPrecision(14)) + 0;
}

// Short bounds that pick `row`, or null if none do.
function boundsFor(row) {
  const { worst, best, spread } = tables[state.basis];
  const targets = [state.target, ...labels.keys()];
  for (const capped of [false, true]) {
    for (const digits of [1, 2, 3, 4, 6, 9]) {
      const unit = (m) => 10 ** (Math.floor(Math.log10(spread[m].range)) - digits);
      for (const target of targets) {
        const limits = worst[row].map((value, m) => (m === target && !capped ? null : shortened(value, m, -1, unit(m))));
        // `choose` takes a cap on the wrong side of zero for a mistaken sign.
        const caps = best[row].map((value, m) => (!capped || (value > 0 && spread[m].high <= 0) ? null : shortened(value, m, 1, unit(m))));
        const goal = { target, limits, caps };
        if (byBounds(goal).row !== row) continue;
        for (const bounds of [caps, limits]) {
          bounds.forEach((bound, m) => {
            bounds[m] = null;
            if (byBounds(goal).row !== row) bounds[m] = bound;
          });
        }
        return goal;
      }
    }
  }
  return null;
}

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\"'\"'")}'`);
const option = (name, value) => (value.startsWith("-") ? [`${name}=${quoted(value)}`] : [name, quoted(value)]);

function runCommand(importance, row) {
  const named = data.objectives.every((name) => /^[\p{L}_][\p{L}\w.-]*$/u.test(name));
  const text = importance.map((value, index) => (named ? `${data.objectives[index]}=${value}` : value)).join(",");
  const episodes = data.label === "measured" ? data.episodes[row] : 100;
  const repeats = data.label !== "measured" || data.returns.doubt || data.totals?.doubt;
  return ["anypref", "run", data.command.run, "--importance", quoted(text), ...(repeats ? ["--episodes", String(episodes)] : []), ...data.command.more];
}

function chooseCommand({ target, limits, caps }) {
  const bounds = (values, side) => values.flatMap((value, m) => (value === null ? [] : option(side * signs[m] > 0 ? "--at-least" : "--at-most", `${data.objectives[m]}=${value}`)));
  const goal = option(signs[target] > 0 ? "--maximise" : "--minimise", data.objectives[target]);
  return ["anypref", "choose", data.command.run, ...goal, ...bounds(limits, 1), ...bounds(caps, -1), ...(discounted() ? ["--discounted"] : []), "--no-confirm"];
}
