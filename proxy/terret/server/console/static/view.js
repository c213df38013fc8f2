// What the reader has done to a page: how far it is scrolled, and what is open. Back brings all of it back.

const views = new Map();
let current;
let returning;

/** `opened` says, by key, which parts are open. `from` is the last view of another page. */
export const view = () => current;

/** Takes up the view of this entry of the browser's history, or begins one. */
export function enter(page, title) {
  if (current?.shown) Object.assign(current, { scroll: scrollY, shown: false });
  const from = current?.page === page ? current.from : current;
  const fresh = { id: Math.random(), page, title, from, opened: new Map() };
  current = returning ?? views.get(history.state) ?? fresh;
  returning = undefined;
  views.set(current.id, current);
  readdress(location.hash);
  return current;
}

export function readdress(address) {
  current.address = address || "#/";
  history.replaceState(current.id, "", current.address);
}

/** The next page to be shown takes up this view. */
export const returnTo = (earlier) => void (returning = earlier);
