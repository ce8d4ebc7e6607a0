// Accept, snooze and identify, and whether the mote has confirmed.

import { html, nothing } from "./vendor/lit-html/lit-html.js";
import { order } from "./server.js";
import { now, state, update } from "./state.js";
import { lasting, moment } from "./words.js";

const PATIENCE_S = 60;
const SNOOZES = { "2 h": 7200, "8 h": 28800, "1 day": 86400, "7 days": 604800 };
const END_SNOOZE_S = 1;

// Neither accept nor snooze does anything about a limit or a faulty sensor.
export function actionsView(mote, mayAnswer) {
  const asked = state.asking?.id === mote.id && mayAnswer ? state.asking.command : null;
  const ask = (command) => () => update({ asking: command && { id: mote.id, command } });
  const give = (command, seconds) => () => order(mote.id, command, seconds);
  const button = (label, onClick, look = "") =>
    html`<button class=${look} ?disabled=${state.lostAt} @click=${onClick}>${label}</button>`;

  let question;
  let buttons = [button("Identify", give("identify"))];
  if (asked === "accept") {
    question = `Let what ${mote.name} reads now count as normal from here on? Its limits still hold.`;
    buttons = [
      button("Cancel", ask(null)),
      button("Yes, this is normal", give("accept"), "primary"),
    ];
  } else if (asked === "snooze") {
    question = "Send no notifications for how long? Limits and sensor faults still tell.";
    buttons = Object.entries(SNOOZES).map(([label, span]) => button(label, give("snooze", span)));
    buttons.push(button("Cancel", ask(null)));
  } else if (mayAnswer) {
    const snooze = mote.snooze_s
      ? button("End snooze", give("snooze", END_SNOOZE_S))
      : button("Snooze", ask("snooze"));
    buttons.unshift(button("Accept", ask("accept")), snooze);
  }
  const [tone, words] = feedback(mote);
  return html`<div class="actions">
    ${question ? html`<p class="soft">${question}</p>` : nothing}
    <div class="buttons">${buttons}</div>
    <p class="feedback ${tone}" role="status">${words}</p>
  </div>`;
}

function feedback({ id, name, order: given, sleeps }) {
  if (state.refusal?.id === id) return ["alarm", state.refusal.words];
  if (!given) return ["", nothing];
  const { command, seconds, time, confirmed } = given;
  if (confirmed) {
    const done = {
      identify: "is blinking",
      accept: "now takes this for normal",
      snooze:
        seconds === END_SNOOZE_S ? "is no longer snoozed" : `is snoozed for ${lasting(seconds)}`,
    };
    return ["ok", `Confirmed: ${name} ${done[command]}.`];
  }
  if (sleeps)
    return ["waiting", `Sent. ${name} sleeps, and will get it when it next uses its radio.`];
  if (now() - time < PATIENCE_S) return ["waiting", `Sent. Waiting for ${name} to confirm…`];
  return [
    "silent",
    `${name} has not confirmed the ${command} of ${moment(time)}. It may be off or out of range.`,
  ];
}

// An accepted alarm ends, and its card goes with it; the answer must still be seen.
export function toastsView() {
  const { motes, problems } = state.site;
  const hasCard = (id) => problems.some((problem) => problem.kind === "alarm" && problem.id === id);
  const answered = Object.values(motes).filter(
    (mote) => mote.order?.confirmed && !hasCard(mote.id),
  );
  return html`<div class="toasts" role="status">
    ${answered.slice(0, state.openId || state.lostAt ? 0 : 3).map((mote) => html`<p class="card feedback ok">${feedback(mote)[1]}</p>`)}
  </div>`;
}
