"""The marks that models put around calls. Models drop, double and mix them, so any goes with any body."""

from terret.layers.realization.formats.patterns import GAP, NAME, Growing

BAR = "[|｜]"
DSML = rf"{BAR}{{1,2}}DSML{BAR}{{1,2}} ?"
NAMESPACE = rf"(?:{DSML}|[a-z]{{1,12}}:)?"
MINIMAX = r"\]<\]minimax\[>\["
_TAG = r"(?:[a-z]{1,12}[:_])?(?:tool|function)[_\-]?(?:calls?|use)(?::\w{1,16})?"

_PAIRS = (
    # Hermes, Qwen, GLM, Granite, SmolLM, MiniMax, Seed, Hunyuan, LongCat, ERNIE, Jamba, FunctionGemma
    (rf"<{_TAG}>", rf"</{_TAG}>|<end_function_call>"),
    (rf"{MINIMAX}<tool_call>", rf"{MINIMAX}</tool_call>"),  # MiniMax-M3
    (r"<TOOLCALL>", r"</TOOLCALL>"),  # Nemotron
    (rf"<{DSML}(?:tool_|function_)?calls>", rf"</{DSML}(?:tool_|function_)?calls>"),  # DeepSeek V3.2 and later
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
_UNPAIRED = r"functools(?= ?\[)"  # Phi-4-mini, FireFunction
_TURN_ENDS = (
    r"</s>|<end_of_turn>|<turn\|>|<\|tool_response>|<start_function_response>|<｜end▁of▁sentence｜>"
    r"|<\|(?:eo[mt](?:_id)?|im_end|end|call|return|endoftext|end_of_text|message_sep|observation)\|>"
)

OPENER = Growing(*(opener for opener, _ in _PAIRS), _UNPAIRED)
CALL_END = Growing(rf"</{NAMESPACE}(?:invoke|function)>", r"<\|close\|>call<\|sep\|>")
CLOSER = Growing(*(closer for _, closer in _PAIRS), CALL_END.source, _TURN_ENDS)

FENCE = Growing(r"`{3,4}(?:json5?|JSON|xml|python|py|tool_code|tool_calls?|tool|text)?", "<tools>")
"""Weaker than a wrapper: it holds a call only inside one, or as the whole reply. Qwen2.5-Coder writes `<tools>`."""
FENCE_END = Growing(r"`{3,4}", "</tools>")
