"""The marks that models put around calls. Models drop, double and mix them, so any goes with any body."""

import re

from terret.layers.realization.formats.patterns import GAP, NAME, Growing

BAR = "[|｜]"
DSML = rf"{BAR}{{1,2}}(?:DS|GC)ML{BAR}{{1,2}} ?"
NAMESPACE = rf"(?:{DSML}|[a-z]{{1,12}}[:|])?"
MINIMAX = r"\]<\]minimax\[>\["
_TAG = r"(?:[a-z]{1,12}[:_|])?(?:tool|function)[_\-]?(?:calls?|use)(?::\w{1,16})?"

_PAIRS = (
    # Hermes, Qwen, GLM, Granite, SmolLM, MiniMax, Seed, Hunyuan, LongCat, ERNIE, Jamba, FunctionGemma
    (rf"<{_TAG}>", rf"</{_TAG}>|<end_function_call>"),
    (rf"{MINIMAX}<tool_call>", rf"{MINIMAX}</tool_call>"),  # MiniMax-M3
    (r"<TOOLCALL>", r"</TOOLCALL>"),  # Nemotron
    # DeepSeek V3.2 and later, GigaChat 3.5. The word is `tool_calls`, `function_calls` or `calls`, often misspelt.
    (rf"<{DSML}[tfc_][a-z_\- ]{{0,16}}[>\n]", rf"</{DSML}[tfc_][a-z_\- ]{{0,16}}>"),
    (r"<\|plamo:begin_tool_requests?:plamo\|>", r"<\|plamo:end_tool_(?:requests?|arguments):plamo\|>"),  # PLaMo
    (  # DeepSeek V3, Kimi K2, Step, LFM
        rf"<{BAR}tool[▁_]calls?[▁_](?:section_)?(?:begin|start){BAR}>(?:function<｜tool_sep｜>)?",
        rf"<{BAR}tool[▁_]calls?[▁_](?:section_)?end{BAR}>",
    ),
    (r"<\|open\|>tools<\|sep\|>", r"<\|close\|>tools<\|sep\|>"),  # Kimi K3
    (r"<\|python_(?:tag|start)\|>", r"<\|python_end\|>"),  # Llama
    (r"<\|(?:tool_calls?|function_call)\|>", r"<\|/tool_calls?\|>|<\|calls\|>"),  # Granite 3, Phi, Solar, GigaChat
    (r"<\|tool_call>", r"<tool_call\|>"),  # Gemma 4
    (r"<\|tool_call:begin\|>[\w\-]{0,64}<\|tool_call:name\|>", r"<\|tool_call:end\|>"),  # Solar
    (r"<\|START_ACTION\|>", r"<\|END_ACTION\|>"),  # Command
    (r"<\|tools_prefix\|>", r"<\|tools_suffix\|>"),  # Apertus
    (rf"<\|action_start\|>{GAP}<\|plugin\|>", r"<\|action_end\|>"),  # InternLM
    (rf"(?:<\|message_model\|>{NAME})?<\|content_invoke_tool_json\|>", r"<\|end_message\|>"),  # Inkling
    (r"\[TOOL_(?:CALLS?|REQUEST)\]", r"\[(?:/TOOL_CALLS?|END_TOOL_REQUEST)\]"),  # Mistral, LM Studio
)
_UNPAIRED = (
    r"functools(?= ?\[)",  # Phi-4-mini, FireFunction
    r"Calling tools:(?=\n\[\{)",  # smolagents keeps earlier calls so, and models copy it
)
_TURN_ENDS = (
    r"</s>|<end_of_turn>|<turn\|>|<\|tool_response>|<start_function_response>|<｜end▁of▁sentence｜>"
    r"|<\|(?:eo[mt](?:_id)?|im_end|end|call|return|endoftext|end_of_text|message_sep|observation)\|>"
)

OPENER = Growing(*(opener for opener, _ in _PAIRS), *_UNPAIRED)
CALL_END = Growing(rf"</{NAMESPACE}(?:invoke|function)>", r"<\|close\|>call<\|sep\|>")
CLOSER = Growing(*(closer for _, closer in _PAIRS), CALL_END.source, _TURN_ENDS)

FENCE = Growing(r"`{3,4}(?:json5?|JSON|xml|python|py|tool_code|tool_calls?|tool|text)?", "<tools>")
"""Weaker than a wrapper: it holds a call only inside one, or as the whole reply. Qwen2.5-Coder writes `<tools>`."""
FENCE_END = Growing(r"`{3,4}", "</tools>")

_LAST_CLOSER = re.compile(r"</([^<>\s]{1,64})[^<>\n]{0,64}>\Z")
_LONGEST_CLOSER = 140


def dangling_closer(text: str) -> str | None:
    """The closing tag that ends the text, if nothing in the text opens it."""
    closer = _LAST_CLOSER.search(text.rstrip()[-_LONGEST_CLOSER:])
    return closer[0] if closer and f"<{closer[1]}" not in text else None
