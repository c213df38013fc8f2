// The server. The token lasts as long as the tab, and is sent only in a header.

import { scope } from "terret/scope.js";

const KEY = "terret-token";
const PATIENCE = 20_000; // the server gives up on its store sooner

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

export function query(name, params = {}, signal) {
  return send("GET", `console/${name}${queryString({ ...params, ...scope() })}`, { signal });
}

export const command = (name, body) => send("POST", `console/${name}`, { body });

export function forget(episode) {
  return send("DELETE", `episodes/${encodeURIComponent(episode.id)}${queryString({ owner: episode.owner })}`, {});
}

export async function send(method, path, { body, signal }) {
  // A header holds bytes, and the server reads them as UTF-8.
  const token = String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem(KEY) ?? ""));
  const options = {
    method,
    signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE)].filter(Boolean)),
    headers: { authorization: `Bearer ${token}` },
    body: JSON.stringify(body),
  };
  const unanswered = (error) => {
    throw signal?.aborted ? error : new Refusal(0, { message: "Terret does not answer. Is it still running?" });
  };
  const response = await fetch(`api/${path}`, options).catch(unanswered);
  if (response.ok) return response.json().catch(unanswered);
  if (response.status === 401 && hasToken()) signOut(true);
  throw new Refusal(response.status, (await response.json().catch(() => ({}))).error);
}
