// The scope: the filters that run through all pages. Every link carries them, and every query sends them.
// To add one, name it here, give it a control in parts/scope.js, and read it in the server's `Scope`.

const NAMES = ["period", "client"];

export const PERIODS = { hour: "Hour", day: "24 hours", week: "7 days", month: "30 days", all: "All time" };

export function scope() {
  const given = new URLSearchParams(location.hash.replace(/^[^?]*/, ""));
  if (!Object.hasOwn(PERIODS, given.get("period"))) given.delete("period");
  return Object.fromEntries(NAMES.map((name) => [name, given.get(name) ?? ""]));
}

export const period = () => scope().period || "day";
