// Draws the data of replay_series.py. All charts show one window of time.
"use strict";

const PAGE = 8; // motes at a time
const AXIS = { left: 46, bottom: 18, top: 4 }; // margins, in pixels
const TAIL = 0.24; // of a chart's height, for the readings far to one side
const TIME_STEPS = [1, 5, 15, 60, 300, 900, 1800, 3600, 10800, 21600, 43200]
  .concat([1, 2, 4, 7, 14, 28, 91, 182, 364].map((days) => days * 86400));

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("series").textContent);
const view = { from: 0, to: data.length };
let charts = [];

// Data

async function unpack(text, width) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const floats = new Float32Array(await new Response(stream).arrayBuffer());
  return Array.from({ length: floats.length / width }, (_, n) => floats.subarray(n * width, (n + 1) * width));
}

/** With one row more on each side, so that lines reach the edges. */
function inView(rows) {
  const first = rows.findIndex(([time]) => time >= view.from);
  const last = rows.findLastIndex(([time]) => time <= view.to);
  return first < 0 ? [] : rows.slice(Math.max(first - 1, 0), last + 2);
}

/** The stretches of rows that have values, no gap in time, and one kind of band. */
function runs(rows, gap) {
  const found = [];
  let before = null;
  for (const row of rows.filter(([, low]) => !Number.isNaN(low))) {
    if (!before || row[0] - before[0] > gap) found.push([]);
    else if (row[3] !== before[3]) {
      found.at(-1).push(row);
      found.push([]);
    }
    found.at(-1).push((before = row));
  }
  return found;
}

function nearest(rows, time) {
  return rows.reduce((best, row) => (Math.abs(row[0] - time) < Math.abs(best[0] - time) ? row : best), rows[0]);
}

// Words

const number = (value) => String(Number(value.toPrecision(5)));

function moment(time, step = 0) {
  const seconds = data.origin + time;
  if (!data.dated) {
    const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]]
      .find(([size]) => size <= Math.max(step || (view.to - view.from) / 3, 1));
    return `${Number((seconds / size).toFixed(2))} ${unit}`;
  }
  const iso = new Date(Math.round(seconds) * 1000).toISOString().replace("T", " ");
  if (!step) return iso.slice(0, view.to - view.from < 7200 ? 19 : 16);
  if (seconds % 86400) return iso.slice(11, step < 60 ? 19 : 16);
  const day = new Date(seconds * 1000).toUTCString();
  return step > 3e6 ? iso.slice(0, 10) : day.slice(5, 11).replace(/^0/, "");
}

// Scales

/** A failed sensor can be calm too, once its values are taken as normal. */
function withoutFar(sorted) {
  const [low, high] = [0.25, 0.75].map((share) => sorted[Math.floor(share * sorted.length)]);
  const reach = 5 * (high - low) || Infinity;
  return sorted.filter((value) => low - reach <= value && value <= high + reach);
}

/** The calm readings and the band keep most of the height; what lies far off is squeezed. */
function valueScale(points, band, alarms) {
  const ends = (rows) => Float32Array.from(rows.flatMap((row) => [row[1], row[2] ?? NaN])).filter(Number.isFinite).sort();
  const all = ends(points.concat(band));
  if (!all.length) return null;
  const isCalm = ([time]) => !alarms.some(([start, end]) => start <= time && time <= end);
  const calm = withoutFar(ends(points.concat(band).filter(isCalm)));
  const [least, most] = [all[0], all.at(-1)];
  const trim = Math.floor(calm.length / 200);
  let [low, high] = calm.length > 20 ? [calm[trim], calm.at(-1 - trim)] : [least, most];
  const width = high - low || most - least || 1;
  const [below, above] = [low - least > 1.5 * width, most - high > 1.5 * width];
  low = below ? low - 0.15 * width : least - 0.04 * width;
  high = above ? high + 0.15 * width : most + 0.04 * width;
  const [floor, ceiling] = [below * TAIL, 1 - above * TAIL];
  const share = (value) =>
    value < low ? (floor * (value - least)) / (low - least)
    : value > high ? 1 - ((1 - ceiling) * (most - value)) / (most - high)
    : floor + ((ceiling - floor) * (value - low)) / (high - low);
  const breaks = [below && [low, least], above && [high, most]].filter(Boolean);
  return { low, high, share, breaks };
}

function ticks(low, high, step) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.min(Math.floor(high / step) - first + 1, 40) }, (_, n) => (first + n) * step);
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

// Drawing

function draw(chart) {
  const { canvas, track } = chart;
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  const style = getComputedStyle(canvas);
  const use = (name) => (pen.fillStyle = pen.strokeStyle = style.getPropertyValue(`--${name}`));
  const bottom = height - AXIS.bottom;
  const x = (time) => AXIS.left + ((time - view.from) / (view.to - view.from)) * (width - AXIS.left);
  const bar = (start, end, top, size) => {
    const [left, right] = [Math.max(x(start), AXIS.left), Math.min(x(end), width)];
    if (left <= right) pen.fillRect(left, top, Math.max(right - left, 2), size);
  };

  const least = ((view.to - view.from) * 75) / (width - AXIS.left);
  const step = TIME_STEPS.find((each) => each >= least) ?? roundStep(least);
  pen.textAlign = "center";
  for (const seconds of ticks(data.origin + view.from, data.origin + view.to, step)) {
    const time = seconds - data.origin;
    use("line");
    pen.fillRect(x(time), AXIS.top, 1, bottom - AXIS.top);
    use("soft");
    if (x(time) < width - 20) pen.fillText(moment(time, step), x(time), height - 4);
  }
  use("alarm");
  for (const [start, end] of track.alarms) bar(start, end, AXIS.top, bottom - AXIS.top);
  use("site");
  for (const [start, end, feature] of data.site) if (feature === chart.feature) bar(start, end, 0, AXIS.top);

  const [points, band] = [inView(chart.points), inView(chart.band)];
  const scale = valueScale(points, band, track.alarms.filter(([start, end]) => start <= view.to && end >= view.from));
  if (!scale) return;
  const y = (value) => bottom - 3 - scale.share(value) * (bottom - AXIS.top - 6);
  pen.textAlign = "right";
  pen.textBaseline = "middle";
  use("soft");
  for (const value of ticks(scale.low, scale.high, roundStep((scale.high - scale.low) / 4))) {
    pen.fillText(number(value), AXIS.left - 5, y(value), AXIS.left - 5);
  }
  for (const [edge, extreme] of scale.breaks) {
    pen.fillText(number(extreme), AXIS.left - 5, y(extreme), AXIS.left - 5);
    for (let left = AXIS.left; left < width; left += 8) pen.fillRect(left, y(edge), 4, 1);
  }

  pen.rect(AXIS.left, 0, width, bottom);
  pen.clip();
  for (const run of runs(band, Math.max(chart.gap, (5 * data.length) / chart.band.length))) {
    use(run[0][3] ? "predicted" : "usual");
    pen.beginPath();
    for (const [time, low] of run) pen.lineTo(x(time), y(low));
    for (const [time, , high] of run.reverse()) pen.lineTo(x(time), y(high));
    pen.fill();
  }
  use("ink");
  pen.lineJoin = "bevel";
  for (const run of runs(points, chart.gap)) {
    pen.beginPath();
    for (const [time, value] of run) pen.lineTo(x(time), y(value));
    pen.stroke();
    pen.fillRect(x(run[0][0]) - 0.5, y(run[0][1]) - 0.5, 1.5, 1.5); // a lone reading has no line
  }
}

function drawAll() {
  element("window").textContent = `${moment(view.from)} to ${moment(view.to)}`;
  charts.forEach(draw);
}

function look(from, to) {
  const length = Math.min(Math.max(to - from, 10), data.length);
  view.from = Math.min(Math.max(from, 0), data.length - length);
  view.to = view.from + length;
  drawAll();
}

function zoom(factor, centre = (view.from + view.to) / 2) {
  look(centre - (centre - view.from) * factor, centre + (view.to - centre) * factor);
}

const pan = (share) => look(...[view.from, view.to].map((time) => time + share * (view.to - view.from)));

// Charts and controls

function describe(chart, time) {
  const [point, band] = [nearest(chart.points, time), nearest(chart.band, time)];
  let text = `${moment(point[0])}: ${Number.isNaN(point[1]) ? "no value" : number(point[1])}`;
  if (band && Math.abs(band[0] - point[0]) < 900 && !Number.isNaN(band[1])) text += `, expected ${number(band[1])} to ${number(band[2])}`;
  const alarms = chart.track.alarms.filter(([start, end]) => start <= point[0] && point[0] <= end);
  return [text, ...alarms.map((alarm) => `alarm since ${moment(alarm[0])}: ${alarm[2]}`)].join("; ");
}

function listen(chart, selection, readout) {
  const { canvas } = chart;
  const timeAt = (left) => view.from + ((left - AXIS.left) / (canvas.clientWidth - AXIS.left)) * (view.to - view.from);
  let anchor = null;
  canvas.onpointermove = (event) => {
    readout.textContent = describe(chart, timeAt(event.offsetX));
    if (anchor === null) return;
    selection.style.left = `${Math.min(anchor, event.offsetX)}px`;
    selection.style.width = `${Math.abs(anchor - event.offsetX)}px`;
  };
  canvas.onpointerdown = (event) => {
    anchor = event.offsetX;
    canvas.setPointerCapture(event.pointerId);
    canvas.onpointermove(event);
  };
  canvas.onpointercancel = () => {
    anchor = null;
    selection.style.width = 0;
  };
  canvas.onpointerup = ({ offsetX }) => {
    if (anchor !== null && Math.abs(anchor - offsetX) > 8) {
      look(timeAt(Math.min(anchor, offsetX)), timeAt(Math.max(anchor, offsetX)));
    }
    canvas.onpointercancel();
  };
  canvas.ondblclick = () => zoom(3);
  canvas.onwheel = (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoom(event.deltaY > 0 ? 1.25 : 0.8, timeAt(event.offsetX));
  };
}

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

async function makeChart(mote, feature) {
  const track = mote.tracks[feature];
  const figure = document.createElement("figure");
  const caption = add(figure, "figcaption");
  add(caption, "b", { textContent: mote.name });
  const predictors = track.predictors.map((other) => data.motes[other].name).join(", ");
  if (predictors) caption.append(` follows ${predictors}`);
  const frame = add(figure, "div");
  const canvas = add(frame, "canvas", { role: "img", ariaLabel: `${data.features[feature]} of ${mote.name} over time` });
  const [points, band] = await Promise.all([unpack(track.points, 2), unpack(track.band, 4)]);
  const chart = { figure, canvas, track, feature, points, band, gap: mote.gap };
  listen(chart, add(frame, "div", { className: "selection" }), add(figure, "small"));
  return chart;
}

async function showMotes() {
  const [feature, choice] = [element("feature").selectedIndex, element("motes").value];
  const chosen = choice ? choice.split(",") : [];
  const made = await Promise.all(chosen.map((mote) => makeChart(data.motes[mote], feature)));
  if (feature !== element("feature").selectedIndex || choice !== element("motes").value) return;
  charts = made;
  element("charts").replaceChildren(...charts.map((chart) => chart.figure));
  drawAll();
}

/** Offer pages of the motes that have the feature, and each of them with its predictors. */
function offerMotes(chosen) {
  const [feature, select] = [element("feature").selectedIndex, element("motes")];
  const track = (mote) => data.motes[mote].tracks[feature];
  const having = [...data.motes.keys()].filter(track);
  const ranked = having.toSorted((a, b) => track(b).alarms.length - track(a).alarms.length);
  select.replaceChildren();
  const pages = add(select, "optgroup", { label: "Most alarms first" });
  for (let first = 0; first < ranked.length; first += PAGE) {
    const page = ranked.slice(first, first + PAGE);
    pages.append(new Option(`Motes ${first + 1}–${first + page.length} of ${ranked.length}`, page.join()));
  }
  const singles = add(select, "optgroup", { label: "With those that it follows" });
  for (const mote of having) {
    const motes = [mote, ...track(mote).predictors.filter(track)];
    singles.append(new Option(data.motes[mote].name, motes.join(), false, mote === chosen));
  }
  return showMotes();
}

async function showAlarm(mote, feature, start, end) {
  element("feature").selectedIndex = feature;
  await offerMotes(mote);
  const [from, to] = [start - data.origin, end === null ? data.length : end - data.origin];
  const margin = Math.max((to - from) / 2, Math.min(data.length / 20, 86400));
  look(from - margin, to + margin);
  element("timelines").scrollIntoView();
}

const alarmsOf = (feature) => data.motes.flatMap((mote) => mote.tracks[feature]?.alarms ?? []).length;
const counts = data.features.map((_, feature) => alarmsOf(feature));
element("feature").append(...data.features.map((name) => new Option(name)));
element("feature").selectedIndex = counts.indexOf(Math.max(...counts));
element("feature").onchange = () => offerMotes();
element("motes").onchange = showMotes;
element("earlier").onclick = () => pan(-0.5);
element("later").onclick = () => pan(0.5);
element("in").onclick = () => zoom(0.5);
element("out").onclick = () => zoom(2);
element("whole").onclick = () => look(0, data.length);
document.addEventListener("click", ({ target }) => {
  const show = target.closest("[data-show]")?.dataset.show;
  if (show) showAlarm(...JSON.parse(show));
});
addEventListener("resize", drawAll);
matchMedia("(prefers-color-scheme: dark)").onchange = drawAll;
offerMotes();
