"""The forms in which models write calls as text.

A *wrapper* is a mark around calls, such as `<tool_call>`. A *format* is one way to write the call inside, known by its
*head*. A *block* is a run of wrappers and calls with no prose between them. To add a format, write its head and its
reader, and list it here. The first head that matches is taken.
"""

from terret.layers.realization.formats import envelope, harmony, minimax, named, pythonic, react, tagged

FORMATS = (
    envelope.ENVELOPE,
    tagged.INVOKE,
    tagged.QWEN_XML,
    tagged.GLM,
    tagged.BROKEN_GLM,
    tagged.KIMI_K3,
    minimax.MINIMAX_M3,
    harmony.HARMONY,
    harmony.HARMONY_TAIL,
    react.REACT,
    react.REACT_JSON,
    named.MISTRAL,
    named.DEEPSEEK_V3,
    named.DEEPSEEK_V31,
    named.KIMI,
    named.SOLAR,
    named.PLAMO,
    named.GEMMA,
    named.FUNCTIONARY,
    named.NAMED,
    pythonic.PYTHONIC,
)
