// Before and after, side by side, with the words that differ marked.

import { h } from "terret/dom.js";
import { folded } from "terret/parts/code.js";

const WORD = /\s*(?:[\p{L}\p{N}_]+|\S)|\s+/gu;
const MOST_CELLS = 1_000_000;

export function diff(before, after, labels = ["Before", "After"]) {
  const [left, right] = [before, after].map((text) => text.match(WORD) ?? []);
  const [keptLeft, keptRight] = common(...[left, right].map((words) => words.map((word) => word.trim())));
  const side = (name, label, content) => h(`.side.${name}`, h(".label", label), folded(h("pre", content), 18));
  return h(
    ".diff",
    side("before", labels[0], marked(left, keptLeft, "del")),
    side("after", labels[1], marked(right, keptRight, "ins")),
  );
}

function marked(words, kept, tag) {
  const runs = [];
  words.forEach((word, at) => {
    const same = kept.has(at) || !word.trim();
    if (runs.at(-1)?.same === same) runs.at(-1).text += word;
    else runs.push({ same, text: word });
  });
  const lead = (text) => text.slice(0, text.length - text.trimStart().length);
  return runs.map(({ same, text }) => (same ? text : [lead(text), h(tag, text.trimStart())]));
}

/** The places, on each side, of a longest common subsequence. A middle too large to search counts as changed. */
function common(left, right) {
  const kept = [new Set(), new Set()];
  const keep = (...places) => places.forEach((place, side) => kept[side].add(place));
  let [start, endLeft, endRight] = [0, left.length, right.length];
  for (; start < Math.min(endLeft, endRight) && left[start] === right[start]; start++) keep(start, start);
  while (start < Math.min(endLeft, endRight) && left[endLeft - 1] === right[endRight - 1]) keep(--endLeft, --endRight);
  const [rows, columns] = [endLeft - start, endRight - start];
  if (rows * columns > MOST_CELLS) return kept;
  const same = (row, column) => left[start + row] === right[start + column];
  const best = Array.from({ length: rows + 1 }, () => new Uint16Array(columns + 1));
  for (let row = rows - 1; row >= 0; row--) {
    for (let column = columns - 1; column >= 0; column--) {
      const skipping = Math.max(best[row + 1][column], best[row][column + 1]);
      best[row][column] = same(row, column) ? best[row + 1][column + 1] + 1 : skipping;
    }
  }
  for (let row = 0, column = 0; row < rows && column < columns;) {
    if (same(row, column)) keep(start + row++, start + column++);
    else if (best[row + 1][column] >= best[row][column + 1]) row++;
    else column++;
  }
  return kept;
}
