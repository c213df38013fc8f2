"""Whether a user's message says yes. It reads words, not meaning, and a policy can give its own pattern instead."""

import re

from terret.layers.history.client_text import split_blocks

_READ = 2000

_ANY_TAG = re.compile(r"<(/?)(?!(?:task|feedback|answer)>)([a-z][\w-]*+)(?:\s[^<>]*+)?>")
"""Some clients put the user's own words inside the few that are left out."""
_PASTED = re.compile(r"#+ \w+\.md\b|(?:observation|tool (?:result|output|response)|output|result|error|call id)s?:")

_YES = re.compile(
    r"\b(?:yes|yeah|yep|yup|(?:i|we) confirm|confirmed|agreed?|approved?|proceed|absolutely|go ahead"
    r"|go for it|do it|do that|please do|let's go with|sounds (?:good|great|fine)|looks (?:good|great|right|correct)"
    r"|that(?:'s| is) (?:right|correct|fine)|that works|lgtm|sí|sim|oui|ja|sì|да|tak|evet|d'accord|confirmo"
    r"|je confirme|confermo|einverstanden|bestätige|подтверждаю|نعم|네|예)\b"
    r"|\A\s*+(?:y|si|correct|(?:please )?confirm)\Z|はい|お願いします|是的|好的|确认|確認|同意|可以|हाँ|👍"
)
_NOD = re.compile(r"\b(?:ok|okay|alright|(?<!make )sure|vale)\b")
"""A yes, unless the message goes on to ask something."""
_NO = re.compile(
    r"\b(?:no|nope|not|never|cannot|dont|wait|hold on|hold off|stop|before|until|unless|if|nein|nicht|non|ne|pas|não"
    r"|нет|не|nie)\b|n't\b|いいえ|不|别|아니"
)
_REFUSAL = re.compile(r"\W*+(?:(?:no|nope|nein|non|não|нет)\s*+[,.!]|wait\b|stop\b|hold o|いいえ)")
_RESERVATION = re.compile(r"[\s,.!]*+(?:but|except|only|wait|not|no\s*+[,.!]|don't|do not|aber|mais|pero)(?!\w)")
_RETRACTION = re.compile(
    r"\b(?:never ?mind|on second thoughts?|changed my mind|(?:scratch|forget) (?:that|it)|not (?:yet|now)"
    r"|hold (?:on|off)|hang on|let me (?:think|check|ask)|actually\W++(?:no|don't|do not|wait)|no\W++(?:wait|stop))\b"
)
"""It takes back a yes, however far after it."""
_CLAUSE = re.compile(r"([^,.;:!?\n，。！？、]++)([?？]?)")


def unquoted(message: str) -> str:
    """A user's message in lower case, without what may be pasted output or an unknown client's markup."""
    text = split_blocks(message.casefold().replace("’", "'"), _ANY_TAG)[0]
    text = re.sub(r"</?[a-z_]+>", "\n", text).strip()
    return "" if _PASTED.match(text) else text


def says_yes(message: str) -> bool:
    text = unquoted(message)[:_READ]
    if _REFUSAL.match(text):
        return False
    for clause in _CLAUSE.finditer(text):
        yes = _YES.search(clause[1]) or ("?" not in text and _NOD.search(clause[1]))
        if yes and not clause[2] and not _NO.search(clause[1], 0, yes.start()):
            end = clause.start() + yes.end()
            return not (_RESERVATION.match(text, end) or _RETRACTION.search(text, end))
    return False
