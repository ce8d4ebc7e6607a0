// All that the page knows. Views read it; whatever changes it calls `update`.

export const state = {
  site: null, // the server's scene
  lostAt: null, // when the monitor was last heard, once it no longer is
  events: [],
  openId: null, // of the mote whose sheet is open
  span: "day",
  history: null, // {id, span}, with what the server gave or an `error`
  asking: null, // {id, command}: an order that needs one more tap
  refusal: null, // {id, words}: an order that the server did not take
  columnWidth: 0, // of the plan and the tiles, in pixels
  planFeature: null,
  search: "",
  showsAllProblems: false,
  showsAllEvents: false,
};

const watchers = [];
let clockOffset = 0;

export function watch(watcher) {
  watchers.push(watcher);
}

export function update(changes = {}) {
  Object.assign(state, changes);
  for (const watcher of watchers) watcher();
}

// Seconds since 1970 by the monitor's clock, which a phone's need not match.
export function now() {
  return Date.now() / 1000 + clockOffset;
}

export function setClock(seconds) {
  clockOffset = seconds - Date.now() / 1000;
}
