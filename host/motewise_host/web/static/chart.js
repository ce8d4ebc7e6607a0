// Draws each element of class `chart` from its `drawing`, with uPlot.

import { CLOCK, DAY, date, precise, withUnit } from "./words.js";

const HEIGHT_PX = 190;
const GAP_STEPS = 3.5; // of a mote's usual time between points, after which the line breaks
const COLUMNS = ["time", "high", "low", "most", "least", "mean"]; // the last is drawn on top
const TICKS_S = [
  ...[1, 2, 5, 10, 15, 30].map((minutes) => 60 * minutes),
  ...[1, 2, 3, 6, 12].map((hours) => 3600 * hours),
  ...[1, 2, 7, 14, 30, 60, 90, 180].map((days) => 86400 * days),
];

const drawn = new Map(); // by element

export function drawCharts() {
  for (const [element, { plot }] of drawn) {
    if (element.isConnected) continue;
    plot.destroy();
    drawn.delete(element);
  }
  for (const element of document.querySelectorAll(".chart")) {
    const { history } = element.drawing;
    const style = getComputedStyle(element);
    const look = `${element.clientWidth} ${style.color}`;
    const before = drawn.get(element);
    if (before?.history === history && before.look === look) continue;
    before?.plot.destroy();
    drawn.set(element, { history, look, plot: plotIn(element, style) });
  }
}

function plotIn(element, style) {
  const { history, feature, limits, range } = element.drawing;
  const colour = (name) => style.getPropertyValue(`--${name}`);
  const data = withGaps(history.features[feature]);
  const [bottom, top] = extent(data, limits, range);
  const axis = {
    stroke: colour("soft"),
    font: `12px ${style.fontFamily}`,
    grid: { stroke: colour("grid"), width: 1 },
    ticks: { show: false },
  };
  const edge = { width: 0, stroke: "transparent", points: { show: false } };
  const means = data.at(-1);
  const lone = [...means.keys()].filter((at) => means[at - 1] == null && means[at + 1] == null);
  const points = { show: false, filter: () => lone, size: 5, fill: colour("line") };
  const tell = (plot) => readOut(plot, element, (top - bottom) / 50);
  const options = {
    width: element.clientWidth,
    height: HEIGHT_PX,
    padding: [8, 8, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false }, sync: { key: "mote" } },
    scales: { x: { range: [history.start, history.end] }, y: { range: [bottom, top] } },
    axes: [
      { ...axis, size: 28, space: 70, incrs: TICKS_S, values: timeLabels },
      { ...axis, space: 32, size: widthOfLabels, values: valueLabels },
    ],
    series: [
      {},
      edge,
      edge,
      edge,
      edge,
      {
        stroke: colour("line"),
        width: means.length > element.clientWidth / 2 ? 1.1 : 1.75,
        points,
      },
    ],
    bands: [
      { series: [1, 2], fill: colour("band") },
      { series: [3, 4], fill: colour("spread") },
    ],
    hooks: {
      drawAxes: [(plot) => shadeAlarms(plot, element.drawing, colour)],
      draw: [(plot) => ruleLimits(plot, limits, colour)],
      ready: [tell],
      setCursor: [tell],
    },
  };
  const plot = new uPlot(options, data, element);
  const follow = ({ touches: [touch] }) =>
    plot.setCursor({ left: touch.clientX - plot.over.getBoundingClientRect().left, top: 0 });
  plot.over.addEventListener("touchmove", follow, { passive: true });
  return plot;
}

function withGaps(series) {
  const { time } = series;
  const pauses = time.slice(1).map((each, index) => each - time[index]);
  const usual = [...pauses].sort((a, b) => a - b)[pauses.length >> 1];
  return COLUMNS.map((name) =>
    series[name].flatMap((value, index) => {
      const isBeforeGap = pauses[index] > GAP_STEPS * usual;
      return isBeforeGap ? [value, name === "time" ? value + usual : null] : [value];
    }),
  );
}

// A faulty sensor's wild value, or a limit far away, would flatten everything else.
function extent(data, limits, [least, most] = [-Infinity, Infinity]) {
  const all = data
    .slice(1)
    .flat()
    .filter((value) => value != null);
  const sound = all.filter((value) => least <= value && value <= most);
  const values = sound.length ? sound : all;
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const height = high - low || Math.abs(high) / 10 || 1;
  const near = limits.filter((limit) => low - height / 2 < limit && limit < high + height / 2);
  return [Math.min(low, ...near) - height / 12, Math.max(high, ...near) + height / 12];
}

function timeLabels(_plot, times, _axis, _space, step) {
  const isMidnight = (time) => new Date(time * 1000).toTimeString().startsWith("00:00");
  if (step >= 28 * 86400) return times.map((time) => date(time, { month: "short" }));
  return times.map((time) => date(time, isMidnight(time) ? DAY : CLOCK));
}

function valueLabels(_plot, values, _axis, _space, step) {
  return values.map((value) => precise(value, step / 10));
}

function widthOfLabels(_plot, labels) {
  return 12 + 7.5 * Math.max(3, ...(labels ?? []).map((label) => label.length));
}

function shadeAlarms(plot, { alarms }, colour) {
  const { ctx, bbox } = plot;
  const x = (time) =>
    Math.min(Math.max(plot.valToPos(time, "x", true), bbox.left), bbox.left + bbox.width);
  const thinnest = 2 * devicePixelRatio;
  ctx.save();
  for (const { mote, start, end, isOn } of alarms) {
    const stop = isOn ? plot.scales.x.max : (end ?? start);
    if (stop < plot.scales.x.min) continue;
    const width = Math.max(x(stop) - x(start), thinnest);
    ctx.fillStyle = colour(mote ? "alarm" : "site");
    ctx.globalAlpha = 0.14;
    ctx.fillRect(x(stop) - width, bbox.top, width, bbox.height);
    ctx.globalAlpha = 1;
    ctx.fillRect(x(stop) - width, bbox.top, width, 1.5 * thinnest);
  }
  ctx.restore();
}

function ruleLimits(plot, limits, colour) {
  const { ctx, bbox } = plot;
  ctx.save();
  Object.assign(ctx, { strokeStyle: colour("alarm"), lineWidth: devicePixelRatio });
  ctx.setLineDash([5 * devicePixelRatio, 4 * devicePixelRatio]);
  ctx.beginPath();
  for (const limit of limits.filter(
    (each) => plot.scales.y.min < each && each < plot.scales.y.max,
  )) {
    ctx.moveTo(bbox.left, plot.valToPos(limit, "y", true));
    ctx.lineTo(bbox.left + bbox.width, plot.valToPos(limit, "y", true));
  }
  ctx.stroke();
  ctx.restore();
}

// The point under the cursor, or else the lowest and highest of the span.
function readOut(plot, element, step) {
  const { history, unit } = element.drawing;
  const between = (low, high) => `${precise(low, step)} to ${precise(high, step)}`;
  const [time, high, low, most, least, mean] = plot.data.map((column) => column[plot.cursor.idx]);
  const known = (column) => plot.data[COLUMNS.indexOf(column)].filter((value) => value != null);
  const parts =
    mean == null
      ? [withUnit(between(Math.min(...known("least")), Math.max(...known("most"))), unit)]
      : [
          date(time, history.step < 86400 ? { ...DAY, ...CLOCK } : DAY),
          withUnit(most - least > step ? between(least, most) : precise(mean, step), unit),
          low != null && `usually ${between(low, high)}`,
        ];
  element.parentElement.querySelector("output").textContent = parts.filter(Boolean).join(" · ");
}
