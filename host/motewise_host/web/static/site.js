// The site's latest events, and its classes.

import { html, nothing } from "./vendor/lit-html/lit-html.js";
import { link } from "./motes.js";
import { state, update } from "./state.js";
import { counted, moment, precise, seconds, withUnit } from "./words.js";

const FIRST_EVENTS = 6;
const TONES = {
  alarm: "alarm",
  site: "site",
  silence: "silent",
  blind: "blind",
  dropped: "silent",
};

export function eventsView() {
  const { events, showsAllEvents, site } = state;
  const shown = showsAllEvents ? events : events.slice(0, FIRST_EVENTS);
  return html`<section aria-labelledby="events">
    <div class="heading"><h2 id="events">Lately</h2></div>
    <div class="card padded">
      ${events.length ? nothing : html`<p class="soft">Nothing has happened yet.</p>`}
      <ol class="events">
        ${shown.map(
          ({
            event,
            id,
            mote,
            detail,
            time,
            approximate,
          }) => html`<li class=${TONES[event] ?? "ok"}>
            <p>${site.motes[id] ? html`<a href=${link({ id })}>${mote}</a>` : mote} ${detail}</p>
            <small>${approximate ? "about " : ""}${moment(seconds(time))}</small>
          </li>`,
        )}
      </ol>
      ${
        events.length > shown.length
          ? html`<button class="more" @click=${() => update({ showsAllEvents: true })}>Show earlier</button>`
          : nothing
      }
    </div>
  </section>`;
}

export function classesView() {
  const { model, features } = state.site;
  const motes = Object.values(state.site.motes);
  const unitOf = (feature) => motes.find((mote) => mote.units[feature])?.units[feature];

  function classView({ id, share, mean, covariance }) {
    const members = motes.filter((mote) => mote.class === id && !mote.silent).length;
    const spreads = features.slice(0, mean.length).map((feature, axis) => {
      const spread = Math.sqrt(covariance[axis][axis]);
      const text = `${precise(mean[axis], spread / 5)} ± ${precise(spread, spread / 5)}`;
      return html`<div><dt>${feature}</dt><dd>${withUnit(text, unitOf(feature))}</dd></div>`;
    });
    return html`<li>
      <h3>Class ${id} <small>${Math.round(100 * share)}% of readings · ${counted(members, "mote")} now</small></h3>
      <i class="share" .style=${`--share: ${100 * share}%`}></i>
      <dl>${spreads}</dl>
    </li>`;
  }

  return html`<section aria-labelledby="classes">
    <div class="heading"><h2 id="classes">The site's classes</h2></div>
    <div class="card padded">
      <p class="soft">
        ${
          model
            ? `The kinds of conditions that ${counted(model.motes, "mote")} found here.`
            : "The motes have not agreed on a model of the site yet."
        }
      </p>
      <ul class="classes">${model?.classes.map(classView)}</ul>
    </div>
  </section>`;
}
