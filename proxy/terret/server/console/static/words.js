// What the console calls the things that Terret does.

export const LAYERS = {
  contract: "Contract",
  skills: "Skill",
  realization: "Repair",
  steering: "Steering",
  rewrites: "Rewrite",
  guards: "Guard",
  masking: "Masking",
  regulation: "Regulation",
  control: "Controller",
  healing: "Healing",
};

export const ENDINGS = {
  untouched: "Untouched",
  mended: "Mended",
  unmended: "Still faulty",
  denied: "Denied",
  "cut-off": "Cut off",
  error: "Error",
  cancelled: "Cancelled",
};

/** What the overview counts, by the server's name for it. */
export const FIGURES = {
  turns: "Served",
  changed: "Changed",
  blocked: "With a denial",
  errors: "Errors",
  retried: "Retried",
  retried_valid: "Retried, then valid",
  checked: "Checked",
  checked_changed: "Checked, then changed",
  extra_calls: "With extra calls",
};

const KINDS = {
  system: "Note in the system prompt",
  tools: "Notes on tools",
  mask: "Secret masked",
  "masked-secret": "Mask in a call",
  rescue: "Call taken out of text",
  json: "Broken JSON",
  type: "Wrong type",
  enum: "Value not in the list",
  key: "Misspelt key",
  null: "Null for an optional field",
  name: "Misspelt tool name",
  alias: "Alias",
  snap: "Snapped to a known value",
  wrapper: "Wrapped arguments",
  split: "Several calls in one",
  id: "Call id",
  finish: "Finish reason",
  shape: "Reply's shape",
  output: "Structured output",
  missing: "Missing argument",
  limit: "Value out of bounds",
  "unknown-field": "Unknown argument",
  "unknown-tool": "Unknown tool",
  malformed: "Unreadable call",
  ambiguous: "Ambiguous call",
  "cut-off": "Cut-off call",
  "provider-failure": "Marked as failed by the server",
  "context-overflow": "Prompt too long",
  "cut-prompt": "Prompt cut by the server",
  shorten: "Shortened result",
  runaway: "Runaway text",
  invented: "Made-up value",
  empty: "Empty reply",
  silent: "Empty reply after a result",
  announced: "Action announced, but no call",
  claimed: "Call claimed, but not made",
  unclear: "Text that may be a call",
  markup: "Model's markup in a call",
  flood: "Too many calls",
  "tool-choice": "Breach of the tool choice",
  "loop-hint": "Loop hint",
  "loop-directive": "Told to stop looping",
  loop: "Loop",
  remedy: "Remedy for an error",
  computed: "Computed note",
  budget: "Budget warning",
  check: "Second look",
  steer: "Next step",
  narrow: "Choice narrowed",
  "stray-tool": "Tool not allowed now",
  "stray-value": "Value not allowed now",
  "no-call": "A call was due",
  "steering-error": "Passed over",
  rewrite: "Argument rewritten",
  "rewrite-error": "Passed over",
};

const HEALINGS = {
  arguments: "Arguments that were no object",
  "missing-result": "Call with no result",
  "stray-result": "Result with no call",
  order: "Roles out of order",
  "empty-reply": "Missing reply",
  id: "Id of the wrong form",
  system: "System messages joined or moved",
  reasoning: "Dropped reasoning restored",
  "reasoning-placeholder": "Stand-in for dropped reasoning",
  signature: "Dropped signature restored",
  "signature-placeholder": "Stand-in for a dropped signature",
  "void-thinking": "Refused thinking left out",
  "plain-tools": "Tools made plain functions",
  schema: "Schema loosened",
};

const spelledOut = (code) => code.charAt(0).toUpperCase() + code.slice(1).replaceAll(/[-_]/g, " ");

export const kindName = (kind) => (Object.hasOwn(KINDS, kind) ? KINDS[kind] : spelledOut(kind));

/** A rescue's detail may be just the name of a format. */
export const repairDetail = (kind, detail) =>
  kind === "rescue" && !detail.includes(" ") ? `written in the ${detail} format` : detail;

/** Guards and skills are known by their own names, and everything else by its kind. */
export function interventionName({ layer, kind, rule }) {
  if (layer === "healing") return Object.hasOwn(HEALINGS, kind) ? HEALINGS[kind] : spelledOut(kind);
  if (kind === "skill-withheld") return `${rule}: not given, for lack of room`;
  if (rule && (layer === "guards" || layer === "skills")) return rule;
  return rule && layer !== "control" ? `${kindName(kind)}: ${rule}` : kindName(kind);
}
