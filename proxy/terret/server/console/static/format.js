// Numbers and times, for people.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const count = (value) => whole.format(value);
export const compact = (value) => (value < 10_000 ? count(Math.round(value)) : short.format(value));
export const plural = (value, one, many = `${one}s`) => `${count(value)} ${value === 1 ? one : many}`;
export const rounded = (value) => String(Number(value.toPrecision(3)));

export function percent(part, total = 1) {
  if (!total) return "–";
  const value = (100 * part) / total;
  if (value > 0 && value < 0.1) return "<0.1%";
  if (value > 99.9 && value < 100) return ">99.9%";
  return `${Number(value.toFixed(value < 10 || value > 99 ? 1 : 0))}%`;
}

export function duration(seconds) {
  if (seconds < 0.9995) return `${Number((seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0))} ms`;
  if (seconds < 120) return `${Number(seconds.toFixed(1))} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

const at = (time, options) => new Date(time * 1000).toLocaleString("en", { hourCycle: "h23", ...options });

export const clock = (time) => at(time, { hour: "2-digit", minute: "2-digit" });
export const day = (time, timeZone) => at(time, { month: "short", day: "numeric", timeZone });
export const moment = (time) => at(time, { dateStyle: "medium", timeStyle: "medium" });

export function ago(time) {
  const minutes = Math.floor((Date.now() / 1000 - time) / 60);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 24 * 60 ? `${Math.floor(minutes / 60)} h ago` : day(time);
}
