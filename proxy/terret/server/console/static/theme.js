// Light or dark. The system decides until someone chooses.

const KEY = "terret-theme";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? "";
}

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  if ((localStorage.getItem(KEY) ?? system) === system) localStorage.setItem(KEY, system === "dark" ? "light" : "dark");
  else localStorage.removeItem(KEY);
  applyTheme();
}
