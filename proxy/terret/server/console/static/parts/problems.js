// What is wrong with the files on disk.

import { h } from "terret/dom.js";
import { prose } from "terret/parts/empty.js";
import { icon } from "terret/parts/icons.js";

export function loadingNotices(loaded) {
  const { problems, warnings, config_problems, needs_restart, controller_problem, broken_guards = [] } = loaded;
  const setting = (name) => h("li", h("code", name));
  return [
    config_problems.length > 0 &&
      notice("bad", "The config could not be loaded, so the last good one stays", config_problems.map(problem)),
    needs_restart.length > 0 &&
      notice("warn", "These changes to the config need a restart", needs_restart.map(setting)),
    problems.length > 0 &&
      notice("bad", "The last save could not be loaded, so the version below stays in force", problems.map(problem)),
    controller_problem &&
      notice(
        "bad",
        "The controller file could not be loaded, so the previous one stays",
        h("li", prose(controller_problem)),
      ),
    broken_guards.length > 0 && notice("warn", "These guards are not doing their job", broken_guards.map(problem)),
    warnings.length > 0 && notice("warn", "Loaded, with warnings", warnings.map(problem)),
  ];
}

function notice(tone, title, items) {
  return h("section.notice", { "data-tone": tone }, h("h2", icon("warning"), title), h("ul", items));
}

function problem({ file, line, message, fix }) {
  return h("li", h("code.place", line ? `${file}:${line}` : file), h("span", prose(message), " ", prose(fix)));
}
