// Numbers and times as the reader's browser writes them.

import { now } from "./state.js";

const formats = new Map();

// Making a format is slow, and a page of 200 motes uses each a thousand times a second.
function format(Kind, options) {
  const key = JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Kind(undefined, options));
  return formats.get(key);
}

// Three digits, and every one before the point.
export function number(value) {
  if (value == null) return "–";
  const places = Math.abs(value) < 100 ? 1 : 0;
  const fixed = { minimumFractionDigits: places, maximumFractionDigits: places };
  const options = Math.abs(value) < 10 ? { maximumSignificantDigits: 3 } : fixed;
  return format(Intl.NumberFormat, options).format(value);
}

// With the digits that tell apart values `step` apart.
export function precise(value, step) {
  const places = Math.min(Math.max(Math.ceil(-Math.log10(step || 1)), 0), 10);
  return format(Intl.NumberFormat, { maximumFractionDigits: places }).format(value);
}

export function withUnit(text, unit) {
  return !unit ? text : unit === "%" ? `${text}%` : `${text}\u00a0${unit}`;
}

export function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function seconds(iso) {
  return Date.parse(iso) / 1000;
}

export function lasting(span) {
  const [size, unit] = [
    [86400, "days"],
    [3600, "h"],
    [60, "min"],
  ].find(([each]) => span >= 2 * each) ?? [1, "s"];
  return `${Math.max(Math.round(span / size), 0)}\u00a0${unit}`;
}

export function ago(iso) {
  const age = now() - seconds(iso);
  return age < 60 ? "just now" : age < 120 ? "a minute ago" : `${lasting(age)} ago`;
}

export const CLOCK = { hour: "numeric", minute: "2-digit" };
export const DAY = { day: "numeric", month: "short" };

export function date(time, options) {
  return format(Intl.DateTimeFormat, options).format(time * 1000);
}

// With its day unless that is today, and its year if it is long ago.
export function moment(time) {
  const year = now() - time > 300 * 86400 ? { year: "numeric" } : null;
  const isToday = !year && date(time, DAY) === date(now(), DAY);
  return date(time, isToday ? CLOCK : { ...DAY, ...CLOCK, ...year });
}
