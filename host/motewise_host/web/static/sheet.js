// One mote: what is wrong with it, its history, and its health.

import { html, nothing } from "./vendor/lit-html/lit-html.js";
import { repeat } from "./vendor/lit-html/directives/repeat.js";
import { actionsView } from "./actions.js";
import { badges, inOrder, valueText, volts } from "./motes.js";
import { choiceView } from "./plan.js";
import { headline, linesView } from "./problems.js";
import { state, update } from "./state.js";
import { ago, lasting, moment, seconds, withUnit } from "./words.js";

const SPANS = ["hour", "day", "week", "month", "year"];
const LISTED_ALARMS = 50;
const ENDINGS = { clear: "back to normal", adopted: "became normal", site_end: "over" };

export function sheetView() {
  const mote = state.site?.motes[state.openId];
  if (!mote) return nothing;
  const problems = state.site.problems.filter((problem) => problem.id === mote.id);
  const { tone, title } = headline();
  return html`<div class="sheet">
    <header>
      <h2 id="mote-name"><span>${mote.name}</span> ${badges(mote)}</h2>
      <form method="dialog"><button class="close" aria-label="Close"></button></form>
    </header>
    ${["lost", "blind"].includes(tone) ? html`<p class="notice ${tone}" role="alert"><b>${title}</b></p>` : nothing}
    ${problems.map((problem) => html`<div class="notice ${problem.kind}">${linesView(problem)}</div>`)}
    ${actionsView(mote, true)}
    <div class="heading">
      <h3>History</h3>
      ${choiceView(SPANS, state.span, (span) => update({ span }))}
    </div>
    ${historyView(mote)} ${factsView(mote)}
  </div>`;
}

// While another span loads, the last stays up, so that the sheet does not jump.
function historyView(mote) {
  const { history } = state;
  if (history?.id !== mote.id) return html`<p class="soft empty">Reading the log…</p>`;
  if (history.error) return html`<p class="wrong empty">${history.error}</p>`;
  const features = inOrder(Object.keys(history.features));
  const alarms = history.alarms.map((alarm) => withItsEnd(alarm, mote));
  return html`<div class="history" data-span=${history.span} aria-busy=${history.span !== state.span}>
    ${
      history.ready < 1
        ? html`<p class="notice waiting">
          Some readings are not shown yet: ${Math.floor(100 * history.ready)}% of the log is summed up.
        </p>`
        : nothing
    }
    ${features.length ? nothing : html`<p class="soft empty">No readings in the last ${history.span}.</p>`}
    ${repeat(
      features,
      (feature) => `${mote.id} ${feature}`,
      (feature) => figureView(mote, feature, alarms),
    )}
    ${
      features.length
        ? html`<p class="keys">
          <span class="line">readings</span><span class="band">usual</span>
          <span class="limit">limit</span><span class="spell">alarm</span>
        </p>`
        : nothing
    }
    ${alarmsView(alarms, history)}
  </div>`;
}

function figureView(mote, feature, alarms) {
  const { history } = state;
  const unit = mote.units[feature];
  const limits = Object.values(mote.limits[feature] ?? {});
  const marked = alarms.filter((alarm) => !alarm.feature || alarm.feature === feature);
  const drawing = {
    history,
    feature,
    unit,
    limits,
    alarms: marked,
    range: state.site.ranges[feature],
  };
  const latest = mote.values?.[feature] == null ? "" : withUnit(valueText(mote, feature), unit);
  return html`<figure>
    <figcaption><span>${feature}</span> <b>${latest}</b> <output></output></figcaption>
    <div class="chart" role="img" aria-label="${feature} over the last ${history.span}" .drawing=${drawing}></div>
  </figure>`;
}

// The log may lack an end, and such an alarm must not seem to be on.
function withItsEnd(alarm, mote) {
  const { problems } = state.site;
  const isOn = alarm.mote
    ? mote.causes.some((cause) => cause.reason === alarm.reason && cause.feature === alarm.feature)
    : problems.some((problem) => problem.kind === "site" && problem.feature === alarm.feature);
  return { ...alarm, isOn: !alarm.end && isOn };
}

function alarmsView(alarms, { span, has_more_alarms: hasMore }) {
  const ending = ({ start, end, how, isOn }) =>
    isOn
      ? "still on"
      : ENDINGS[how]
        ? `${ENDINGS[how]} after ${lasting(end - start)}`
        : "its end was not heard";
  const unlisted = alarms.length - LISTED_ALARMS;
  return html`
    <div class="heading"><h3>Alarms in the last ${span}</h3></div>
    ${alarms.length ? nothing : html`<p class="soft">None.</p>`}
    <ol class="events">
      ${alarms.slice(0, LISTED_ALARMS).map(
        (alarm) => html`<li class=${alarm.mote ? "alarm" : "site"}>
          <p>${alarm.detail}</p>
          <small>${alarm.approximate ? "about " : ""}${moment(alarm.start)} · ${ending(alarm)}</small>
        </li>`,
      )}
    </ol>
    ${
      unlisted > 0
        ? html`<p class="soft">And ${unlisted} more on the charts${hasMore ? "; earlier ones are only in the log" : ""}.</p>`
        : nothing
    }
  `;
}

function factsView(mote) {
  const facts = {
    "Last heard": mote.last_heard
      ? `${ago(mote.last_heard)}, at ${moment(seconds(mote.last_heard))}`
      : "not yet",
    "Last reading": mote.verdict?.replaceAll("_", " "),
    Class: mote.class,
    "Snooze left": mote.snooze_s ? lasting(mote.snooze_s) : null,
    Battery: volts(mote),
    "Radio link": mote.link == null ? null : `${mote.link}% answered`,
    Neighbours: mote.neighbours,
    Cable: mote.port,
    "Awaits a push of": mote.stale?.join(", ") || null,
    Id: mote.id,
  };
  return html`
    <div class="heading"><h3>This mote</h3></div>
    <dl class="facts">
      ${Object.entries(facts).map(([name, fact]) =>
        fact == null ? nothing : html`<div><dt>${name}</dt><dd>${fact}</dd></div>`,
      )}
    </dl>
  `;
}
