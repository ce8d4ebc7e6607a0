// Every mote as a tile.

import { html, nothing } from "./vendor/lit-html/lit-html.js";
import { repeat } from "./vendor/lit-html/directives/repeat.js";
import { state, update } from "./state.js";
import { ago, number, precise, withUnit } from "./words.js";

const SEARCHABLE_FROM = 13;

export function link(mote) {
  return `#mote-${mote.id}`;
}

export function tone(mote) {
  return mote.alarm
    ? "alarm"
    : mote.silent
      ? "silent"
      : mote.twin
        ? "twin"
        : mote.values
          ? "ok"
          : "waiting";
}

export function badges(mote) {
  return [
    ["alarm", mote.alarm && "alarm"],
    ["silent", mote.silent && "silent"],
    ["twin", mote.twin && "doubled id"],
    ["waiting", mote.snooze_s && "snoozed"],
    ["waiting", mote.verdict === "learning" && "learning"],
    ...(mote.stale ?? []).map((what) => ["waiting", `old ${what}`]),
  ].map(([look, label]) => (label ? html`<span class="badge ${look}">${label}</span>` : nothing));
}

// As in fleet.toml, and without the coordinates. A record by radio has an order of its own.
export function inOrder(features) {
  const order = [
    ...Object.keys(state.site.ranges),
    ...state.site.features,
    ...[...features].sort(),
  ];
  const shown = features.filter((name) => !state.site.axes.includes(name));
  return shown.sort((a, b) => order.indexOf(a) - order.indexOf(b));
}

export function volts(mote) {
  return mote.battery_mv ? `${(mote.battery_mv / 1000).toFixed(2)} V` : null;
}

// With the digits that show where it lies in its band, as 1013.2 hPa needs.
export function valueText(mote, feature) {
  const value = mote.values?.[feature];
  const band = mote.bands[feature];
  const isFine = value != null && band && band[1] - band[0] < Math.abs(value) / 50;
  return isFine ? precise(value, (band[1] - band[0]) / 5) : number(value);
}

export function motesView() {
  const { ids, motes } = state.site;
  const sought = state.search.trim().toLowerCase();
  const shown = ids
    .map((id) => motes[id])
    .filter((mote) => mote.name.toLowerCase().includes(sought));
  return html`<section aria-labelledby="motes">
    <div class="heading">
      <h2 id="motes">Motes</h2>
      ${
        ids.length >= SEARCHABLE_FROM || sought
          ? html`<input type="search" placeholder="Find a mote" aria-label="Find a mote"
            @input=${({ target }) => update({ search: target.value })} />`
          : nothing
      }
    </div>
    <ul class="tiles">${repeat(shown, (mote) => mote.id, tileView)}</ul>
    ${shown.length ? nothing : html`<p class="soft">${sought ? "No mote has such a name." : "None yet."}</p>`}
  </section>`;
}

function tileView(mote) {
  return html`<li>
    <a class="card tile ${tone(mote)}" href=${link(mote)}>
      <h3><span>${mote.name}</span> ${badges(mote)}</h3>
      ${inOrder(Object.keys(mote.values ?? {})).map((feature) => valueView(mote, feature))}
      <small><span>${mote.last_heard ? ago(mote.last_heard) : "not heard yet"}</span> <span>${volts(mote)}</span></small>
    </a>
  </li>`;
}

function valueView(mote, feature) {
  const isAlarmed = mote.causes.some((cause) => cause.feature === feature);
  return html`<div class="value ${isAlarmed ? "wrong" : ""}">
    <span>${feature}</span>
    <b>${withUnit(valueText(mote, feature), mote.values[feature] != null && mote.units[feature])}</b>
    ${gaugeView(mote.values[feature], mote.bands[feature])}
  </div>`;
}

// The usual band is the middle half.
function gaugeView(value, band) {
  if (value == null || !band) return nothing;
  const [low, high] = band;
  const place = Math.min(Math.max(25 + (50 * (value - low)) / (high - low || 1), 2), 98);
  return html`<i class="gauge" title="usually ${number(low)} to ${number(high)}" .style=${`--at: ${place}%`}></i>`;
}
