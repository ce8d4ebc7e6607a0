// What is wrong now, and why.

import { html, nothing } from "./vendor/lit-html/lit-html.js";
import { repeat } from "./vendor/lit-html/directives/repeat.js";
import { actionsView } from "./actions.js";
import { badges, link } from "./motes.js";
import { now, state, update } from "./state.js";
import { counted, lasting, moment, seconds } from "./words.js";

const FIRST_PROBLEMS = 6;
const NOUNS = {
  alarm: "alarm",
  site: "site-wide change",
  silent: "silent mote",
  twin: "doubled id",
};

export function headline() {
  const { site, lostAt } = state;
  if (lostAt) {
    const since = site ? `What you see is from ${moment(lostAt)}. ` : "";
    const detail = `${since}The monitor has stopped, or this device cannot reach it. Trying again…`;
    return { tone: "lost", title: "No contact with the monitor", detail };
  }
  if (!site) return { tone: "waiting", title: "Connecting…", detail: "" };
  const blind = site.problems.find((problem) => problem.kind === "blind");
  if (blind) {
    const cause = blind.lines[0].words.replace(/^.*?: /, "");
    const detail = `No alarm can reach you until this is mended: ${cause}.`;
    return { tone: "blind", title: "The monitor cannot hear the fleet", detail };
  }
  const motes = Object.values(site.motes);
  const heard = motes.filter((mote) => mote.last_heard && !mote.silent).length;
  const awaited = motes.filter((mote) => !mote.last_heard && !mote.silent).length;
  const learning = motes.filter((mote) => mote.verdict === "learning" && !mote.silent).length;
  const detail = [
    `${heard} of ${counted(motes.length, "mote")} reporting`,
    awaited && `${awaited} not heard yet`,
    learning && `${learning} still learning`,
  ]
    .filter(Boolean)
    .map((part) => part.replaceAll(" ", "\u00a0"))
    .join(" · ");
  const counts = Object.entries(NOUNS).flatMap(([kind, noun]) => {
    const count = site.problems
      .filter((each) => each.kind === kind)
      .flatMap((each) => each.lines).length;
    return count ? [counted(count, noun)] : [];
  });
  if (counts.length) return { tone: site.problems[0].kind, title: counts.join(", "), detail };
  if (!heard) return { tone: "waiting", title: "Waiting for the first mote", detail };
  return { tone: "ok", title: awaited ? "No alarms so far" : "All is well", detail };
}

export function problemsView() {
  const all = state.site.problems.filter((problem) => problem.kind !== "blind");
  const shown = state.showsAllProblems ? all : all.slice(0, FIRST_PROBLEMS);
  if (!all.length) return nothing;
  return html`
    <ul class="problems" aria-label="What is wrong now">
      ${repeat(shown, (problem) => `${problem.kind} ${problem.id ?? problem.feature}`, problemView)}
    </ul>
    ${
      all.length > shown.length
        ? html`<button class="more" @click=${() => update({ showsAllProblems: true })}>
          Show ${all.length - shown.length} more
        </button>`
        : nothing
    }
  `;
}

function problemView(problem) {
  const mote = state.site.motes[problem.id];
  return html`
    <li class="card problem ${problem.kind}">
      <h2>${mote ? html`<a href=${link(mote)}>${mote.name}</a> ${badges(mote)}` : "Across the site"}</h2>
      ${linesView(problem)} ${problem.kind === "alarm" ? actionsView(mote, problem.is_learned) : nothing}
    </li>
  `;
}

export function linesView(problem) {
  return problem.lines.map(({ words, since }) => {
    const start = since && seconds(since);
    return html`<p class="why">
      <span>${words}</span>
      ${start ? html`<small>since ${moment(start)} · ${lasting(now() - start)}</small>` : nothing}
    </p>`;
  });
}
