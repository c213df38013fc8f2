"""One call to `save`, as each family of models writes it."""

import json

from terret.core.messages import Draft
from terret.layers.realization.rescue import rescue
from tests.support.chat import context_of, tool, user

TOOLS = [
    tool("save", {"text": {"type": "string"}, "count": {"type": "integer"}}, ["text"]),
    tool("status"),
]
ARGUMENTS = {"text": "a {b]", "count": 2}
A = '{"text": "a {b]", "count": 2}'
ENVELOPE = f'{{"name": "save", "arguments": {A}}}'
HERMES = f"<tool_call>\n{ENVELOPE}\n</tool_call>"
FUNCTION = "<function=save>\n<parameter=text>\na {b]\n</parameter>\n<parameter=count>\n2\n</parameter>\n</function>"
INVOKE = (
    '<invoke name="save">\n<parameter name="text">a {b]</parameter>\n<parameter name="count">2</parameter>\n</invoke>'
)
DSML = INVOKE.replace("</", "\0").replace("<", "<｜DSML｜").replace("\0", "</｜DSML｜")
PAIRS = "<arg_key>text</arg_key>\n<arg_value>a {b]</arg_value>\n<arg_key>count</arg_key><arg_value>2</arg_value>"
PYTHON = "save(text='a {b]', count=2)"
DEEPSEEK = "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>{}<｜tool▁call▁end｜><｜tool▁calls▁end｜>"

MARKED = {
    "hermes": HERMES,
    "hermes-doubled": f"<tool_call>\n{HERMES}\n</tool_call>",
    "hermes-fenced-inside": f"<tool_call>\n```json\n{ENVELOPE}\n```\n</tool_call>",
    "hermes-python-literals": HERMES.replace('"', "'"),
    "hermes-extra-brace": f"<tool_call>{ENVELOPE}}}</tool_call>",
    "hermes-name-last": f'<tool_call>{{"arguments": {A}, "name": "save"}}</tool_call>',
    "hermes-flat": f'<tool_call>{{"name": "save", {A[1:]}</tool_call>',
    "hermes-string-arguments": HERMES.replace(A, json.dumps(A)),
    "smollm": f"<tool_call>[{ENVELOPE}]</tool_call>",
    "qwen-xml": f"<tool_call>\n{FUNCTION}\n</tool_call>",
    "qwen-xml-unwrapped": FUNCTION,
    "qwen-xml-no-opener": f"{FUNCTION}\n</tool_call>",
    "qwen-xml-unclosed-values": FUNCTION.replace("</parameter>\n", ""),
    "seed": f"<seed:tool_call>\n{FUNCTION}\n</seed:tool_call>",
    "glm": f"<tool_call>save\n{PAIRS}\n</tool_call>",
    "hunyuan": f"<tool_calls>\n<tool_call>save<tool_sep>\n{PAIRS}\n</tool_call>\n</tool_calls>",
    "llama-tag": f"<|python_tag|>{ENVELOPE.replace('arguments', 'parameters')}<|eom_id|>",
    "llama-built-in": f"<|python_tag|>{PYTHON.replace('(', '.call(')}<|eom_id|>",
    "llama-function": f"<function=save>{A}</function>",
    "llama-function-unclosed-tag": f"<function=save{A}</function>",
    "llama-function-parentheses": f"<function=save({A})</function>",
    "llama-function-list": f"<function=save [{A}]</function>",
    "llama-function-element": f"<function>save</function>{A}",
    "hermes-doubled-braces": f"<tool_call>{{{ENVELOPE}}}</tool_call>",
    "llama-4": f"<|python_start|>[{PYTHON}]<|python_end|>",
    "lfm": f"<|tool_call_start|>[{PYTHON}]<|tool_call_end|>",
    "olmo": f"<function_calls>{PYTHON}</function_calls>",
    "mistral-list": f'[TOOL_CALLS] [{ENVELOPE[:-1]}, "id": "a1b2c3d4e"}}]',
    "mistral-args": f"[TOOL_CALLS]save[ARGS]{A}",
    "mistral-id": f"[TOOL_CALLS]save[CALL_ID]a1b2c3d4e[ARGS]{A}",
    "mistral-plain": f"[TOOL_CALLS]save{A}",
    "deepseek-v3": DEEPSEEK.format(f"function<｜tool▁sep｜>save\n```json\n{A}\n```"),
    "deepseek-v3.1": DEEPSEEK.format(f"save<｜tool▁sep｜>{A}"),
    "deepseek-ascii": DEEPSEEK.format(f"save<｜tool▁sep｜>{A}").replace("｜", "|").replace("▁", "_"),
    "dsml": f"<｜DSML｜function_calls>\n{DSML}\n</｜DSML｜function_calls>",
    "dsml-unwrapped": DSML.replace('"text"', '"text" string="true"'),
    "kimi-k2": (
        "<|tool_calls_section_begin|> <|tool_call_begin|> functions.save:0 <|tool_call_argument_begin|> "
        f"{A} <|tool_call_end|> <|tool_calls_section_end|>"
    ),
    "kimi-k3": (
        '<|open|>tools<|sep|><|open|>call tool="save" index="1"<|sep|><|open|>argument key="text" type="string"<|sep|>'
        'a {b]<|close|>argument<|sep|><|open|>argument key="count" type="number"<|sep|>2<|close|>argument<|sep|>'
        "<|close|>call<|sep|><|close|>tools<|sep|>"
    ),
    "invoke": f"<function_calls>\n{INVOKE}\n</function_calls>",
    "dsml-misspelt": f"<｜DSML｜toolcalls>\n{DSML}\n</｜DSML｜tool_calls>",
    "gigachat-3.5": f"<｜DSML｜tool_calls>\n{DSML}\n</｜DSML｜tool_calls>".replace("DSML", "GCML"),
    "k2-horizon": f"<tool_calls>\n<tool_call>save\n{PAIRS}\n</tool_call>\n</tool_calls>".replace("</", "\0")
    .replace("<", "<ifm|")
    .replace("\0", "</ifm|"),
    "plamo": (
        "<|plamo:begin_tool_requests:plamo|><|plamo:begin_tool_request:plamo|><|plamo:begin_tool_name:plamo|>save"
        "<|plamo:end_tool_name:plamo|><|plamo:begin_tool_arguments:plamo|><|plamo:constrain|>json<|plamo:msg|>"
        f"{A}<|plamo:end_tool_arguments:plamo|><|plamo:end_tool_request:plamo|><|plamo:end_tool_requests:plamo|>"
    ),
    "minimax-m2": f"<minimax:tool_call>\n{INVOKE}\n</minimax:tool_call>",
    "minimax-m3": '<tool_call>\n<invoke name="save"><text>a {b]</text><count>2</count></invoke>\n</tool_call>'.replace(
        "<", "]<]minimax[>[<"
    ),
    "minicpm": INVOKE.replace("invoke", "function").replace("parameter", "param").replace("a {b]", "<![CDATA[a {b]]]>"),
    "harmony": f"<|channel|>commentary to=functions.save <|constrain|>json<|message|>{A}<|call|>",
    "harmony-role": f"<|start|>assistant to=functions.save<|channel|>commentary json<|message|>{A}<|call|>",
    "harmony-analysis": (
        "<|channel|>analysis<|message|>Need to save.<|end|>"
        f"<|start|>assistant<|channel|>commentary to=functions.save<|message|>{A}<|call|>"
    ),
    "gemma-4": '<|tool_call>call:save{text:<|"|>a {b]<|"|>,count:2}<tool_call|>',
    "functiongemma": "<start_function_call>call:save{text:<escape>a {b]<escape>,count:2}<end_function_call>",
    "granite": f"<|tool_call|>[{ENVELOPE}]",
    "granite-20b": f"<function_call> {ENVELOPE}",
    "phi": f"functools[{ENVELOPE}]",
    "smolagents": f'Calling tools:\n[{{"id": "call_1", "type": "function", "function": {ENVELOPE}}}]',
    "phi-tags": f"<|tool_call|>[{ENVELOPE}]<|/tool_call|>",
    "nemotron": f"<TOOLCALL>[{ENVELOPE}]</TOOLCALL>",
    "command": f'<|START_ACTION|>[{{"tool_call_id": "0", "tool_name": "save", "parameters": {A}}}]<|END_ACTION|>',
    "apertus": f'<|tools_prefix|>[{{"save": {A}}}]<|tools_suffix|>',
    "internlm": f"<|action_start|><|plugin|>\n{ENVELOPE}<|action_end|>",
    "solar": f"<|tool_calls|><|tool_call:begin|>1<|tool_call:name|>save<|tool_call:args|>{A}<|tool_call:end|><|calls|>",
    "react": f"Action: save\nAction Input: {A}",
    "react-bold-fenced": f"**Action:** save\n**Action Input:**\n```json\n{A}\n```",
    "react-json": f'Action:\n```\n{{"action": "save", "action_input": {A}}}\n```',
}

UNMARKED = {
    "json": ENVELOPE,
    "json-list": f"[\n  {ENVELOPE}\n]",
    "json-fenced": f"```json\n{ENVELOPE}\n```",
    "json-openai": f'{{"tool_calls": [{{"id": "c1", "type": "function", "function": {ENVELOPE}}}]}}',
    "json-tools-tag": f"<tools>\n{ENVELOPE}\n</tools>",
    "python-list": f"[{PYTHON}]",
    "python-list-fenced": f"```python\n[{PYTHON}]\n```",
    "python": PYTHON,
    "gemma-3": f"```tool_code\nprint({PYTHON})\n```",
    "mistral-without-token": f"save[ARGS]{A}",
    "functionary": f">>>save\n{A}",
    "marked-fenced": f"```xml\n{HERMES}\n```",
}


def context(*history, **fields):
    return context_of({"messages": [user("Save it."), *history], "tools": TOOLS, **fields})


CONTEXT = context()


def rescued(text, finish="stop", within=CONTEXT):
    return rescue(Draft(text, finish=finish), within)


def calls_in(realized):
    return [(call.name, call.parsed()) for call in realized.draft.calls]


def faults_in(realized):
    return [finding.kind for finding in realized.findings]
