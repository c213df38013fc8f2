"""What realization says: the field, what was given and what is allowed. The way out is added by the turn."""

SENTENCES: dict[str, str] = {
    "fault.cut-off": (
        "Your call was cut off before its end. Make it again, whole. "
        "If a value is long, do the work in several smaller calls."
    ),
    "fault.unparsed": "Your tool call could not be read. Give the tool's name, and its arguments as one JSON object.",
    "fault.json": (
        "The arguments are not one valid JSON object. The fault is at: {given} "
        'Put keys and text in double quotes. Inside text, write a quote as \\" and a backslash as \\\\.'
    ),
    "fault.escape": "A backslash in your JSON can be read in two ways. Write each real backslash as \\\\.",
    "fault.repeated-key": "`{field}` is given twice, with different values. Give it once.",
    "fault.several-objects": "The arguments hold more than one JSON object. Make one call for each thing to be done.",
    "fault.unknown-tool": "There is no tool named {given}. The tools are: {allowed}.",
    "fault.ambiguous-tool": "{given} could mean more than one tool. Use the full name: {allowed}.",
    "fault.missing": "`{field}` is required, and was not given. It must be {allowed}.",
    "fault.unknown-field": "There is no field `{field}`. The fields are: {allowed}.",
    "fault.value": "`{field}` was {given}, but must be {allowed}.",
    "fault.whole": "You gave {given}, but it must be {allowed}.",
    "fault.more": "There are more faults of this kind.",
    "fault.call-required": "This reply must be a tool call. The tools are: {allowed}.",
    "fault.call-forbidden": "No tool may be called in this reply. Answer in words.",
    "fault.other-tool": "{given} may not be called in this reply. You may call: {allowed}.",
    "fault.one-call": "You made {count} calls, but a reply may hold only one. Make the first one alone.",
    "fault.flood": "You made the very same call to {tool} {count} times. Make it only as often as it is needed.",
    "fault.markup": "`{field}` holds the call's own markup: {given}. Give each value alone, under its own name.",
    "fault.lost-call": "Your reply was to hold a tool call, but none arrived. If a call is needed, make it now, whole.",
    "fault.claimed": (
        "You said that you used {tool}, but it has not been called. Call it now, or say that you have not used it."
    ),
    "fault.empty-after-result": (
        "Your reply was empty. What you have called has been run, so do not call it again. "
        "Go on with the task, or tell the user the outcome. If nothing is left to do or say, reply with nothing."
    ),
    "fault.empty": "Your reply was empty.",
    "fault.runaway": "Your reply began to repeat itself, and was stopped. Keep it short, and say each thing once.",
    "fault.announced": "You said what you would do, but made no tool call. If a call is needed, make it now.",
    "fault.unclear": (
        "Your reply held this call, and it is not clear whether you meant it to run now, so it was not run: {given}\n"
        "If you did, reply with the call alone, and no other words. "
        "If you were showing it, declining it or waiting for the user, say so, and do not write the call."
    ),
    "fault.uncalled": (
        "Your reply made no tool call: one that is described, or shown in a code block, is not run. "
        "If you mean to use a tool, reply with the call alone. Do not write its result."
    ),
    "fault.output": "The reply must be {allowed}, written as JSON, with nothing before or after it.",
    "fault.output-cut-off": "Your JSON was cut off before its end. Give it whole, and shorter.",
    "allowed.string": "a string",
    "allowed.integer": "a whole number",
    "allowed.number": "a number",
    "allowed.boolean": "true or false",
    "allowed.array": "a list",
    "allowed.object": "an object",
    "allowed.null": "null",
    "allowed.any": "a value",
    "allowed.nothing": "none",
    "allowed.either": "{one} or {other}",
    "allowed.list-of": "a list, each item {item}",
    "allowed.object-with": "an object with {fields}",
    "allowed.enum": "one of {limit}",
    "allowed.const": "exactly {limit}",
    "allowed.minimum": "at least {limit}",
    "allowed.maximum": "at most {limit}",
    "allowed.exclusive-minimum": "more than {limit}",
    "allowed.exclusive-maximum": "less than {limit}",
    "allowed.multiple-of": "a multiple of {limit}",
    "allowed.min-length": "at least {limit} characters long",
    "allowed.max-length": "at most {limit} characters long",
    "allowed.min-items": "a list of at least {limit} items",
    "allowed.max-items": "a list of at most {limit} items",
    "allowed.unique-items": "a list with no item twice",
    "allowed.pattern": "text that matches {limit}",
    "allowed.format": "text in the format {limit}",
    "allowed.rule": "within the rule {limit}",
}
