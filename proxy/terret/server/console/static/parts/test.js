// Saving a turn as a policy test.

import { command } from "terret/api.js";
import { fill, h } from "terret/dom.js";
import { copy, yamlCode } from "terret/parts/code.js";
import { dialog, reporting, toast } from "terret/parts/dialog.js";
import { prose } from "terret/parts/empty.js";
import { badge, select } from "terret/parts/widgets.js";

const EXPECTATIONS = {
  call: "Be released",
  retry: "Be retried",
  check: "Be checked",
  deny: "Be denied",
  approve: "Wait for approval",
};

export function testDialog(episode, turn) {
  return reporting(async () => {
    const wanted = { episode: episode.id, owner: episode.owner, turn: turn.number };
    open(wanted, await command("test", wanted), turn.attempts.length);
  })();
}

function open(wanted, test, attempts) {
  const [choices, preview, note] = [h(".fields"), h(".preview"), h("p.note", { role: "status" })];
  const name = h("input", { value: test.name, required: true, onchange: () => update({}) });
  const field = (label, control) => h("label.field", h("span", label), control);
  const picker = (label, options, key, chosen, reset) => {
    const control = select(label, options, chosen, ({ target }) => update({ [key]: target.value, ...reset }));
    control.dataset.key = key;
    return field(label, control);
  };
  const complain = (error) => fill(note, h("span.problem", prose(error.message)));

  function draw() {
    const drafts = Array.from({ length: attempts }, (_, at) => [String(at + 1), `Attempt ${at + 1}`]);
    fill(
      choices,
      attempts > 1 && picker("Draft", drafts, "attempt", wanted.attempt ?? "1", { expect: "" }),
      picker("It should", Object.entries(EXPECTATIONS), "expect", test.expect),
      test.policy &&
        picker(
          "Policy",
          test.policies.map((policy) => [policy, policy]),
          "policy",
          test.policy,
        ),
    );
    fill(preview, yamlCode(test.text)).firstChild.scrollTop = 1e9;
    const outcome = test.failures.length
      ? [badge("Fails now", "warn"), " ", prose(test.failures[0])]
      : [badge("Passes now", "good")];
    fill(
      note,
      test.file
        ? [outcome, " Saving adds it to ", h("code", test.file)]
        : prose("A test belongs to a policy, and none is loaded. `terret init` makes one."),
    );
  }

  /** Gives the test as the form now describes it, or nothing if that cannot be made. */
  function update(changes) {
    const made = command("test", Object.assign(wanted, changes, { name: name.value }));
    return made.then((made) => ((test = made), draw(), made)).catch((error) => void complain(error));
  }

  async function onsubmit(event) {
    event.preventDefault();
    await command("test", { ...wanted, name: name.value, save: true }).then(() => {
      box.close();
      toast(prose("Saved. Run it with `terret test`."));
    }, complain);
  }

  function download(test) {
    const href = URL.createObjectURL(new Blob([test.text], { type: "application/yaml" }));
    h("a", { href, download: `${test.policy.split("/").at(-1) || "policy"}.test.yaml` }).click();
    URL.revokeObjectURL(href);
  }

  const button = (label, take) =>
    h("button.button", { type: "button", onclick: () => update({}).then((made) => made && take(made)) }, label);
  const save = h("button.button.primary", { disabled: !test.file }, "Save");
  const footer = h(
    "footer",
    button("Copy", ({ text }) => copy(text)),
    button("Download", download),
    save,
  );
  const box = dialog(
    "Save as a policy test",
    h("form.test", { onsubmit }, field("Name", name), choices, preview, note, footer),
  );
  draw();
  name.focus();
}
