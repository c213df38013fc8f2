// Asking for the admin token.

import { keepToken } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { icon } from "terret/parts/icons.js";

export function signInPage(refused, onToken) {
  const input = h("input", {
    type: "password",
    id: "token",
    required: true,
    autocomplete: "off",
    "aria-invalid": refused && "true",
  });
  function onsubmit(event) {
    event.preventDefault();
    keepToken(input.value);
    onToken();
  }
  const form = h(
    "form.signin",
    { onsubmit },
    h(".brand", icon("terret"), "Terret"),
    h("h1", "Open the console"),
    h("label", { for: "token" }, "Admin token"),
    input,
    refused && h("p.problem", { role: "alert" }, "That is not this server's token."),
    h("button.button.primary", "Open"),
    h(
      "p.hint",
      "It is ",
      h("code", "TERRET_ADMIN_TOKEN"),
      ", if you set that. Otherwise ",
      h("code", "terret serve"),
      " made one, and said where it is as it started.",
    ),
  );
  document.title = "Terret";
  fill(document.body, form);
  input.focus();
}
