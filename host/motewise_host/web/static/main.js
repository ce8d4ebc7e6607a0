// Puts the views together, and draws them again whenever the state changes.

import { html, nothing, render } from "./vendor/lit-html/lit-html.js";
import { toastsView } from "./actions.js";
import { drawCharts } from "./chart.js";
import { motesView } from "./motes.js";
import { planView } from "./plan.js";
import { headline, problemsView } from "./problems.js";
import { connect, keepHistoryFresh } from "./server.js";
import { sheetView } from "./sheet.js";
import { classesView, eventsView } from "./site.js";
import { state, update, watch } from "./state.js";

const MANY_MOTES = 24; // on a phone, more than these go below everything else

let cameFromList = false;

function view({ tone, title, detail }) {
  const { site, lostAt } = state;
  const ifKnown = (...views) => (site ? views.map((each) => each()) : nothing);
  return html`
    <header class="top">
      <img src="static/icon.svg" alt="motewise" width="28" height="28" />
      <b>${site?.fleet ?? "motewise"}</b>
      <span class="pulse ${lostAt ? "lost" : site ? "ok" : "waiting"}">
        ${lostAt ? "Not live" : site ? "Live" : "Connecting"}
      </span>
    </header>
    <main>
      <section class="headline ${tone}">
        <span class="sign" aria-hidden="true"></span>
        <div>
          <h1 aria-live="polite">${title}</h1>
          <p>${detail}</p>
        </div>
      </section>
      <div class=${lostAt ? "outdated" : ""}>
        ${ifKnown(problemsView, toastsView)}
        <div class="columns ${site?.ids.length > MANY_MOTES ? "many" : ""}">
          <div><div id="ruler"></div>${ifKnown(planView)}</div>
          <div class="fleet">${ifKnown(motesView)}</div>
          <div class="side">${ifKnown(eventsView, classesView)}</div>
        </div>
      </div>
    </main>
    <dialog aria-labelledby="mote-name" @close=${leaveMote} @click=${closeOnBackdrop}>
      ${sheetView()}
    </dialog>
  `;
}

function draw() {
  const summary = headline();
  document.title = `${summary.title} · ${state.site?.fleet ?? "motewise"}`;
  render(view(summary), document.body);
  const sheet = document.querySelector("dialog");
  const isWanted = Boolean(state.site?.motes[state.openId]);
  if (isWanted && !sheet.open) sheet.showModal();
  if (!isWanted && sheet.open) sheet.close();
  drawCharts();
}

// The open mote is in the address, so that Back closes it and a link can lead to it.
function followAddress(event) {
  cameFromList = Boolean(event) && !state.openId;
  update({
    openId: location.hash.match(/^#mote-(\w+)$/)?.[1] ?? null,
    asking: null,
    refusal: null,
  });
}

function leaveMote() {
  if (!state.openId || document.querySelector("dialog").open) return;
  if (cameFromList) history.back();
  else history.replaceState(null, "", location.pathname);
  update({ openId: null });
}

function closeOnBackdrop({ target, currentTarget }) {
  if (target === currentTarget) target.close();
}

watch(draw);
watch(keepHistoryFresh);
addEventListener("hashchange", followAddress);
addEventListener("resize", drawCharts);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => update());
connect();
followAddress();
new ResizeObserver(([{ contentRect }]) => update({ columnWidth: contentRect.width })).observe(
  document.getElementById("ruler"),
);
