"""How tools say that something failed, is empty or is not ready. Each pattern reads a short, lower-case text."""

import re


def _any_of(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives))


ERROR_OPENING = _any_of(
    r"(?:[\w.]{0,60}(?:error|exception)|err|fatal|panic|fehler|erreur|errore|erro|fout|błąd|hata|ошибка)"
    r"(?=\s?[:!\]>(\[-]|\s\d|\s?$|\s(?:in|at|on|while|when|from|code|executing|calling|running|al|lors|bei|beim)\b)",
    r"error (?!handling)\w+ing\b|an? (?:\w+ )?(?:error|exception) (?:has )?occurred|traceback \(|npm err|mcp error",
    r"(?:failed|failure|denied|rejected|refused|forbidden|unauthori[sz]ed|invalid|unable to|cannot|can't|could not"
    r"|couldn't|unknown (?:tool|function|command|option|argument)|no se pudo|impossible de|не удалось)\b",
    r"(?:http/?[\d.]{0,3} |status(?: code)?:? )[45]\d\d\b|[45]\d\d:? (?:bad|client|server|internal|conflict|gone)",
    # MySQL's drivers give its number and its message, with no word for "error".
    r"[1-4]\d{3}[:,] ['\"]?(?:you have an error|unknown \w+ '|table '|column (?:count|')|duplicate (?:entry|column)"
    r"|incorrect \w+|data (?:too long|truncated)|field '|invalid use of|operand should|subquery returns)",
    r"错误|錯誤|エラー|오류|失败|无法",
)
ERROR_ANYWHERE = _any_of(
    r"\b(?:permission denied|access denied|not (?:found|allowed|permitted|authori[sz]ed|a valid|recogni[sz]ed)"
    r"|no such |does not exist|doesn't exist|timed out|connection (?:refused|reset)|too many requests|forbidden"
    r"|unauthori[sz]ed|service unavailable|bad gateway|gateway time|(?:syntax|server|validation) error"
    r"|rate.limit(?:ed| )|nicht gefunden"
    r"|quota exceeded|failed(?: to| with|:|\.?$)|is (?:invalid|required)|error: |fehlgeschlagen|verweigert"
    r"|denegado|no encontrad|não encontrad|introuvable|refusé|échec|échoué|non trovat|не найден\b|запрещ)",
    r"失败|失敗|不存在|拒绝|拒否|실패",
)
BEFORE_OWN_ERROR = _any_of(
    r'(?:[^\s:,;"“]{1,60} ){0,6}[^\s:,;"“]{0,20}',
    r'[^\n"“]*: (?:command )?',
    r"[\w ]{0,60}(?:\bnot|n't) [\w ]{1,20}: [\w ]{0,30}",
)
"""What precedes an error phrase that is the tool's own verdict: a short subject, `cat: a:`, or `Not sent: address`."""
DONE = _any_of(
    r"(?<!not )(?<!n't )(?<!be )(?<!never )\b(?:ok|success(?:ful(?:ly)?)?|succeeded|done|sent|delivered|queued|saved"
    r"|created|updated|deleted|posted|added|recorded|logged|filed|opened|scheduled|submitted|accepted|notified|emailed"
    r"|gesendet|enviad[oa]|envoyée?|inviat[oa]|отправлен[оа]?)\b",
    r"(?<!不)成功|已发送|送信しました",
)
NOTHING_WRONG = _any_of(
    r"\b(?:0|no|zero) (?:tests? |checks? )?(?:failed|failures?|errors?)\b|(?:failed|error): (?:0|none)\b"
)
LAST_LINE_OF_TRACEBACK = _any_of(r"[\w.]{1,80}(?:error|exception): ")
QUOTED_LINE = _any_of(r"[^\s:]{0,200}:?\d+[:\t]|\d{4}-\d\d-\d\d")
"""A line that grep or a log gave, in which any words may stand."""

EMPTY = _any_of(
    r"(?:none|null|nil|n/a|empty|nothing|no output|no content)\W*$",
    r"(?:[^\n]{0,80}?\b)?(?:(?:no|0|zero) (?:\w+ ){0,2}?(?:results?|match(?:es|ing)?|hits|rows|records|entries|items"
    r"|documents|data|occurrences|memories|output)\b|no (?:\w+ ){1,3}(?:found|matched)|nothing (?:was )?(?:found|match)"
    r"|found (?:0|no|nothing)\b|(?:did not|didn't) (?:match|return|find) any|empty set|(?:results|matches|hits): 0\b"
    r"|keine? (?:\w+ )?(?:treffer|ergebnis)|nichts gefunden|aucune? |sin resultados|no se (?:encontr|han encontr)"
    r"|no hay resultados|nenhum |nessun |geen resultaten|brak wyników|ничего не найдено|нет результатов|не найдено)",
    r"[^\n]{0,60}?(?:未找到|没有找到|找不到|无结果|没有结果|見つかりません|該当なし|該当する|(?<!\d)0 ?件|결과가? 없)",
)
CLEAN_CHECK = _any_of(r"\bno (?:\w+ )?(?:problems|issues|errors|warnings|vulnerabilities|conflicts|violations)\b")

PENDING = _any_of(
    r"\b(?:running|queued|in.?progress|in queue|pending|processing|waiting|building|starting|provisioning|creating"
    r"|deploying|rendering|uploading|indexing|initiali[sz]ing|loading|not (?:yet|ready|done|finished|complete)"
    r"|no new (?:output|messages)|läuft|in bearbeitung|en cours|en attente|en curso|en proceso|procesando|pendiente"
    r"|em andamento|in corso|выполняется|в процессе|в очереди)\b",
    r"进行中|处理中|运行中|排队|等待|実行中|処理中|진행 ?중|처리 ?중",
)
FINISHED = _any_of(
    r"(?<!not )(?<!% )\b(?:done|completed?|finished|succeeded|failed|cancell?ed|ready)\b(?!\"\s?:\s?(?:false|\d))"
)
PASSING = _any_of(
    r"\b(?:408|425|429|502|503|504|529|timed? ?out|temporar|try again|retry|unavailable|rate.?limit|too many requests"
    r"|overloaded|busy|locked|throttl|econn|connection (?:reset|refused)|unreachable|not (?:yet|ready))"
)
MISSING = _any_of(
    r"\b(?:404|410|enoent|nxdomain|not.?found|no such|not exist|n't exist|unknown (?:user|id|customer|order|key|item)"
    r"|no \w+ (?:with|named|for|found)|(?:not|n't|unable to) (?:find|resolve)|not (?:installed|registered)"
    r"|nicht gefunden|no encontrad|não encontrad|introuvable|non trovat|не найден)",
    r"不存在|未找到|見つかりません",
)
DECLINED = _any_of(
    r"(?:\bnot|n't|\bcannot|\bunable to)\b(?! (?:find|found|see|detect|need|contain|any)\b)|\bread.only\b|\bunchanged\b"
    r"|\bnothing (?:was|has|changed)|\bno (?:\w+ )?(?:access|permission|way|rights)|\b(?:declin|refus)(?:e|ed|ing)\b",
    r"\b(?:nicht|no puedo|no tengo|ne peux pas|не могу)\b|无法|不能|できません",
)
"""How a subagent or a person says that they did not do what was asked."""
TEST_REPORT = _any_of(
    r"\b\d+ (?:tests? )?(?:failed|passed|failing|passing)\b|\bfail(?:ed)?:? +\S*test|\bran \d+ tests?"
)
