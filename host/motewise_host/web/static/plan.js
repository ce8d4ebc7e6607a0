// The motes where fleet.toml puts them, coloured by one feature.

import { html, nothing } from "./vendor/lit-html/lit-html.js";
import { repeat } from "./vendor/lit-html/directives/repeat.js";
import { inOrder, link, tone, valueText } from "./motes.js";
import { state, update } from "./state.js";
import { number, withUnit } from "./words.js";

const MARGIN_PX = 44;
const TALLEST_PX = 240;
// The width and height that a mote takes in each look, in pixels
const LOOKS = [
  ["named", 84, 52],
  ["numbered", 42, 30],
  ["dotted", 0, 0],
];

let laidOut = { key: null };

export function planView() {
  const motes = state.site.ids.map((id) => state.site.motes[id]).filter((mote) => mote.position);
  if (!motes.length) return nothing;
  const features = inOrder([...new Set(motes.flatMap((mote) => Object.keys(mote.values ?? {})))]);
  const feature = features.includes(state.planFeature) ? state.planFeature : features[0];
  const valueOf = (mote) => (mote.silent ? null : mote.values?.[feature]);
  const values = motes
    .map(valueOf)
    .filter((value) => value != null)
    .sort((a, b) => a - b);
  // The median is the neutral colour, so that one odd mote does not tint all the rest.
  const [least, median, most] = [values[0], values[values.length >> 1], values.at(-1)];
  const unit = motes.find((mote) => mote.units[feature])?.units[feature];
  const { spots, height, look } = layout(motes.map((mote) => mote.position));

  function spotView(mote, index) {
    const value = valueOf(mote);
    const text = value == null ? "–" : valueText(mote, feature);
    const heat =
      0.5 + (value - median) / (2 * (value < median ? median - least : most - median) || 1);
    const style = `left: ${spots[index][0]}px; top: ${spots[index][1]}px; --heat: ${heat}`;
    const label = `${mote.name}: ${value == null ? "no value" : withUnit(text, unit)}`;
    return html`<a class="spot ${tone(mote)} ${value == null ? "blank" : ""}" href=${link(mote)}
      title=${label} aria-label=${label} .style=${style}><b>${text}</b><span>${mote.name}</span></a>`;
  }

  return html`<section aria-labelledby="plan">
    <div class="heading">
      <h2 id="plan">Floor plan</h2>
      ${features.length > 1 ? choiceView(features, feature, (planFeature) => update({ planFeature })) : nothing}
    </div>
    <div class="card">
      <div class="plan ${look}" .style=${`height: ${height}px`}>${repeat(motes, (mote) => mote.id, spotView)}</div>
      ${
        values.length
          ? html`<p class="scale">${feature} ${number(least)} <i></i> ${withUnit(number(most), unit)}</p>`
          : nothing
      }
    </div>
  </section>`;
}

export function choiceView(options, chosen, choose) {
  return html`<div class="choice">
    ${options.map(
      (option) =>
        html`<button aria-pressed=${option === chosen} @click=${() => choose(option)}>${option}</button>`,
    )}
  </div>`;
}

// Takes time by the square of the motes, so it is kept until they move or the plan is resized.
function layout(positions) {
  const key = JSON.stringify([state.columnWidth, positions]);
  if (key !== laidOut.key) laidOut = { key, ...fit(positions, state.columnWidth) };
  return laidOut;
}

// To scale, with the second coordinate upwards.
function fit(positions, width) {
  const extent = (points, axis) => {
    const coordinates = points.map((point) => point[axis]);
    return [Math.min(...coordinates), Math.max(...coordinates) - Math.min(...coordinates)];
  };
  const [[left, across], [bottom, up]] = [extent(positions, 0), extent(positions, 1)];
  const tallest = TALLEST_PX * (positions.length > 40 ? 2 : 1);
  const room = Math.max(width - 2 * MARGIN_PX, 1);
  const scale = across || up ? Math.min(room / across, tallest / up) : 0;
  const centred = (width - across * scale) / 2;
  const spots = positions.map(([x, y]) => [
    centred + (x - left) * scale,
    MARGIN_PX + (bottom + up - y) * scale,
  ]);
  fanOut(spots);
  const overlaps = ([, wide, high]) =>
    spots.some(([x, y], index) =>
      spots
        .slice(0, index)
        .some((other) => Math.abs(other[0] - x) < wide && Math.abs(other[1] - y) < high),
    );
  const [look] = LOOKS.find((each) => !overlaps(each));
  return { spots, look, height: up * scale + 2 * MARGIN_PX + 8 };
}

// Motes above one another, as on shelves, are set in a ring.
function fanOut(spots) {
  const piles = new Map();
  for (const spot of spots) piles.set(`${spot}`, [...(piles.get(`${spot}`) ?? []), spot]);
  for (const pile of piles.values()) {
    const radius = pile.length > 1 ? Math.min(10 * pile.length, MARGIN_PX - 10) : 0;
    pile.forEach((spot, index) => {
      spot[0] += radius * Math.cos((2 * Math.PI * index) / pile.length);
      spot[1] += radius * Math.sin((2 * Math.PI * index) / pile.length);
    });
  }
}
