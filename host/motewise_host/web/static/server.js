// Everything that the page asks of the monitor.

import { now, setClock, state, update } from "./state.js";

const QUIET_MS = 8000; // the monitor speaks at least once a second
const WATCH_MS = 500;
const RETRY_MS = 2000;
const HISTORY_LIFE_S = { least: 10, most: 600 };

let heardAt = now();
let askedFor = { key: null, until: 0 };

export function connect() {
  const socket = new WebSocket(new URL("api/live", location.href).href.replace(/^http/, "ws"));
  let site = { motes: {} };
  // A connection that Wi-Fi has dropped, like a monitor that hangs, never says so. A timeout would
  // not count the time for which a phone has slept.
  let dueAt = Date.now() + QUIET_MS;
  const watchdog = setInterval(() => Date.now() > dueAt && lose(), WATCH_MS);

  function lose() {
    clearInterval(watchdog);
    socket.onmessage = socket.onclose = null;
    socket.close();
    update({ lostAt: heardAt });
    setTimeout(reconnect, site.ids ? 0 : RETRY_MS);
  }

  socket.onclose = lose;
  socket.onmessage = ({ data }) => {
    dueAt = Date.now() + QUIET_MS;
    const news = JSON.parse(data);
    const known = { ...site.motes, ...news.motes };
    site = { ...site, ...news };
    site.motes = Object.fromEntries(site.ids.map((id) => [id, known[id]]));
    setClock((heardAt = news.now));
    update({ site, lostAt: null });
    if ("last_incident" in news) loadEvents();
  };
}

// A WebSocket does not tell why it was refused.
function reconnect() {
  connect();
  fetch("./", { method: "HEAD", signal: AbortSignal.timeout(QUIET_MS) }).then(
    (response) => response.status === 401 && location.reload(),
    () => {},
  );
}

async function ask(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The monitor does not answer.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

let eventRequests = 0;

async function loadEvents() {
  if (eventRequests++) return; // the one under way will ask again
  const events = await ask("events").catch(() => state.events);
  const isOutdated = eventRequests > 1;
  eventRequests = 0;
  update({ events });
  if (isOutdated) loadEvents();
}

// Asks again if the mote, the span or the mote's alarms have changed, or the answer has aged.
export async function keepHistoryFresh() {
  const { openId: id, span } = state;
  const mote = state.site?.motes[id];
  if (!mote || state.lostAt || document.hidden) return;
  const key = JSON.stringify([id, span, mote.causes.map((cause) => cause.start), !mote.values]);
  if (key === askedFor.key && now() < askedFor.until) return;
  const asked = (askedFor = { key, until: now() + HISTORY_LIFE_S.most });
  const answer = await ask(`motes/${id}/history?span=${span}`).catch((error) => ({
    error: error.message,
  }));
  if (asked !== askedFor) return;
  const life = Math.min(Math.max(answer.step / 3, HISTORY_LIFE_S.least), HISTORY_LIFE_S.most);
  asked.until = now() + (answer.error || answer.ready < 1 ? RETRY_MS / 1000 : life);
  update({ history: { id, span, ...answer } });
}

export async function order(id, command, seconds) {
  update({ asking: null, refusal: null });
  try {
    await ask(`motes/${id}/orders`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ command, seconds }),
    });
  } catch (error) {
    update({ refusal: { id, words: `Not sent. ${error.message}` } });
  }
}
