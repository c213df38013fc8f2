// The server. The token lasts as long as the tab, and is sent only in a header.

const KEY = "terret-token";

export class Refusal extends Error {
  constructor(status, error) {
    super(error?.message ?? `The server answered with status ${status}.`);
    this.status = status;
    this.code = error?.code;
  }
}

export const hasToken = () => sessionStorage.getItem(KEY) !== null;
export const keepToken = (token) => sessionStorage.setItem(KEY, token.trim());

export function signOut(refused = false) {
  sessionStorage.removeItem(KEY);
  dispatchEvent(new CustomEvent("signedout", { detail: { refused } }));
}

export function queryString(params) {
  const text = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return text && `?${text}`;
}

export const query = (name, params = {}, signal) => send("GET", `console/${name}${queryString(params)}`, { signal });
export const command = (name, body) => send("POST", `console/${name}`, { body });

export function reward(episode, value) {
  const body = { episode: episode.id, reward: value, outcome: episode.outcome, progress: episode.progress };
  return send("POST", `feedback${queryString({ owner: episode.owner })}`, { body });
}

export function forget(episode) {
  return send("DELETE", `episodes/${encodeURIComponent(episode.id)}${queryString({ owner: episode.owner })}`, {});
}

async function send(method, path, { body, signal }) {
  // A header holds bytes, and the server reads them as UTF-8.
  const token = String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem(KEY) ?? ""));
  const options = { method, signal, headers: { authorization: `Bearer ${token}` }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, options).catch((error) => {
    throw signal?.aborted ? error : new Refusal(0, { message: "Terret does not answer. Is it still running?" });
  });
  if (response.ok) return response.json();
  if (response.status === 401 && hasToken()) signOut(true);
  throw new Refusal(response.status, (await response.json().catch(() => ({}))).error);
}
