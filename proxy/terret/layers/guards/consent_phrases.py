"""How people agree, and how they hold back. Each pattern reads lower-case text in which contractions are spelt out."""

import re


def _any_of(*alternatives: str) -> str:
    return f"(?:{'|'.join(alternatives)})"


def _words(*alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"\b{_any_of(*alternatives)}\b")


_GOOD = (
    r"(?:(?:all|just|very|really|absolutely|totally|perfectly|exactly|completely|quite|about) )?"
    r"(?:good|great|fine|perfect|right|correct|ok|okay|alright|all right|acceptable|accurate|excellent|wonderful|lovely"
    r"|fantastic|ideal|reasonable|fair|in order|spot on|helpful|awesome|amazing|brilliant)"
)
_THAT = (
    r"(?:(?:all of )?(?:that|this|it)(?: all)?|everything|all"
    r"|(?:all )?(?:the|those|these|that|this|your) (?:details|plan|summary|information|changes|proposal|option|total))"
)
_FOR_ME = r"(?: (?:to|by|with|for) (?:me|us))?"
_ASSENT = r"(?:confirm|agree|approve|accept|consent|authori[sz]e)"

INTENT = (
    r"(?:(?:i|we) (?:would (?:like|love)|(?:do |still |really )?want|need|wish|am (?:ready|happy)|are (?:ready|happy)"
    r"|have decided|(?:hereby )?authori[sz]e|am (?:ok|okay|fine) for)(?: for)?(?: you)? to"
    r"|you (?:can|may|should|are (?:free|clear|cleared|good|authori[sz]ed) to)|let us|feel free to"
    r"|(?:i|we) will(?= go| use| pay)|(?:it|that) is (?:ok|okay|fine) to"
    r"|(?:ok|okay|happy|ready|good|clear|confirming) to)"
)
"""What turns the verb after it into an order."""
GO_ON = _any_of(
    r"(?:go (?:right )?ahead|proceed|(?:move|go) forward|carry on|go through|go(?= with))",
    rf"(?:(?:i|we) (?:do |hereby |fully )?{_ASSENT})(?: to| that)?",
    r"(?:i am|we are) (?:happy|ok|okay|fine|good|on board)(?= with)",
)
"""It agrees to whatever follows it, so that must be what was proposed."""

# Each of the next four is a whole clause, or a part of one that holds nothing but such phrases.
GO_AHEAD = _any_of(
    rf"(?:{INTENT} )?(?:{GO_ON}(?: with (?:it|that|this)| as (?:planned|proposed|described|discussed))?"
    r"|do (?:it|that|so|this)|go for (?:it|that)|make it (?:so|happen)"
    r"|get (?:it|this|that) done|get on with it|ship it|fire away|pull the trigger|hit it|lock it in)",
    r"please do|yes please|let us go|(?:(?:that|it|we|you) (?:is|are) )?(?:all )?good to go",
    r"confirmed|approved|agreed|accepted|authori[sz]ed|lgtm|by all means",
    r"be my guest|(?:permission|approval) granted|(?:consider (?:it|this)|(?:that|this|it) is) (?:approved|confirmed)",
    r"(?:you have|you have got|i give(?: you)?) (?:my|the|a) (?:full )?"
    r"(?:permission|approval|consent|go.ahead|ok|okay|blessing|confirmation"
    r"|green light)(?: to \w+(?: ahead)?)?",
    r"green light(?: from (?:me|us))?|(?:the|my) answer is(?: a)? yes|(?:that|it) is a (?:yes|go|deal)",
)
YES = _any_of(
    r"ye+s+|ye[aph]|yeah|yup|aye|affirmative|you bet|(?:hell|heck) ye(?:s|ah)",
    r"(?:i am|we are) (?:sure|certain)(?: (?:about|of) (?:it|that|this))?",
    r"absolutely|totally",
    r"all (?:correct|fine)|definitely|certainly|of course|sure thing|for sure",
    rf"(?:{_THAT} )?(?:all )?(?:sounds?|looks?|seems?) (?:{_GOOD}|like a (?:good )?(?:plan|idea)){_FOR_ME}",
    rf"{_THAT} (?:is|are|would be|will be) {_GOOD}{_FOR_ME}|(?:fine|ok|okay|good) (?:by|with) me",
    rf"{_THAT} (?:works|will work|will do|suits me)(?: {_GOOD}| perfectly| well)?{_FOR_ME}|works for me",
    r"(?:that|this) is (?:exactly |just )?what (?:i|we) (?:want(?:ed)?|need|would like|asked for)",
    r"i would (?:like|love|appreciate) that|(?:i|we) will take it",
)
NOD = _any_of(
    r"y|k|kk|ok|okay|okey|okey[ -]dokey|alright|alrighty|all right|sure|fine|perfect|correct|exactly|deal|very well|go",
    rf"{_ASSENT}|all good|why not|i do|it is|you (?:may|can)|thumbs up|\+1|👍|👌|✅",
    r"sí|si|claro(?: que sí)?|vale|de acuerdo|adelante|hazlo|proced[ae]|confirmo",
    r"por supuesto|está bien|perfecto|dale",
    r"oui|d'accord|allez-y|vas-y|je confirme|bien sûr|parfait|c'est bon|ça marche|faites-le|ça me va",
    r"ja|jawohl|einverstanden|(?:ich )?bestätig[et]|in ordnung|(?:das )?passt|gerne?",
    r"mach (?:das|es)|machen sie das|genau",
    r"sim|pode(?: prosseguir| continuar| fazer| seguir)?|prossiga|sì|va bene",
    r"procedi(?: pure)?|confermo|certo|d'accordo",
    r"akkoord|ga (?:je gang|door)|tak|zgadzam się|potwierdzam|evet|tamam|onaylıyorum",
    r"да|подтверждаю|согласн?[ае]н?|давай(?:те)?|хорошо|конечно",
    r"продолжай(?:те)?|так|نعم|موافق|हाँ|हां|जी|ठीक है",
    r"是的?|好的?|可以|我?确认|我?確認|我?同意|没问题|请?继续吧?",
    r"はい|お願いします|どうぞ|進めてください|네|예|좋아요|진행해 ?주세요",
)
"""It is a yes only if nothing else is said. That is so of other languages, whose reservations are not all known."""
COURTESY = _any_of(
    r"please|pls|plz|kindly|just|now|right (?:now|away)|then|so|and|well|oh|ah|um|uh|hi|hello|hey|anyway|indeed|still",
    r"(?:many )?(?:thanks|thank you|thx|ty|cheers)(?: (?:so|very) much| a (?:lot|million|bunch)| again)?"
    r"(?: for(?: \w+){1,7})?",
    r"ugh|hmm+|phew|wow|finally|right|honestly|really|lol|haha|no worries|sorry",
    r"great|good|cool|awesome|excellent|wonderful|lovely|brilliant|nice|got it|roger(?: that)?",
    r"understood|i (?:understand|see)|continue",
    r"in that case|for me|sir|madam|mate|(?:that|this) is all|i appreciate(?: \w+){1,4}|much appreciated|asap|go on",
    r"por favor|(?:muchas )?gracias|merci(?: bien| beaucoup)?|s'il (?:vous|te) plaît|bitte|danke|obrigad[oa]",
    r"grazie|per favore|graag|proszę|lütfen",
    r"пожалуйста|спасибо|谢谢|🙏|🙂|😊|:\)",
)

HARMLESS = _words(
    r"no (?:problem|worries|rush|hurry|objections?|doubt|complaints|(?:more|further|other) (?:questions|changes))",
    r"no need to (?:ask|check|confirm|wait)(?: with)?(?: me)?(?: again)?|no changes(?: needed)?|not a problem",
    r"no longer needed|(?:(?:best|kind|warm) )?(?:regards|wishes|sincerely),?\s+\w+(?: \w+)?(?=\W*\Z)",
    r"(?:if you|i) (?:do|would) not mind|if you (?:could|would|please)(?=[,.!]|\Z)|(?:i )?can not wait(?=[.!]|\Z)",
    r"(?:and )?(?:please )?(?:let me know|(?:tell|notify|email|ping|text) me) (?:when|once|if|after|as soon as)"
    r"[^,.;!?\n]*(?<!\bfirst)(?<!\bthough)(?=[.!]|\Z)",
    r"also,? (?:can|could) you (?:please )?(?:check|see|tell me) (?:if|whether)",
    r"as soon as (?:possible|you can)|when(?:ever)? you (?:can|are ready)|after all",
    r"once again|at once|even if[^,.;!?\n]*",
    r"(?:same(?: \w+){0,3} )?as before|if (?:so|that is the (?:case|only \w+))",
    r"nothing (?:else|more)(?: to add)?|(?:as|like) i said|without (?:further )?delay",
    r"(?:sorry|apologies) (?:for|about)(?: (?!but\b|not?\b|i\b|please)\w+){1,6}(?=[,.!]|\Z)",
    r"can ?not be (?:undone|reversed)|(?<=and )no (?!refund)\w+(?=[.!]|\Z)|i (?:guess|suppose)(?= that is)",
)
"""Set phrases whose "no", "if" or "when" holds nothing back."""
UNWANTED = _words(
    r"(?:(?:i|we) )?(?:(?:really|just) )?(?:do not|no longer|never|will not(?: be)?|nobody|no one) (?:really )?"
    r"(?:(?:need|us|wear)(?:e|e?s|ing)?|want(?=[\w ]* any ?more)|(?<=longer )want)"
    r" (?:it|them|th[eo]se|(?:the|this|that) \w+)(?: any ?more| again| anyway)?(?=[,.!]|\Z)",
    r"(?:it|they|the \w+) (?:do|does|did) not fit(?: me)?",
    r"(?:(?:i|we) )?(?:accidentally )?(?:ordered|bought|booked|picked|chose) "
    r"(?:the wrong \w+|(?:\w+ ){0,3}(?:by mistake|by accident|twice))",
    r"(?:it|they) (?:is|are|was|were) the wrong (?:size|colou?r|model)",
    r"(?:i|we) (?:have )?found (?:\w+ ){1,4}(?:cheaper|price|deal)(?: elsewhere| somewhere else| (?:at|in) [\w ]+)?",
)
"""A reason to cancel, return or delete a thing. Of any other act, it is a refusal."""

FOREIGN_NEGATION = r"nicht|kein\w*|nie(?:mals)?|nein|non|ne|pas|jamais|nunca|não|mai|niet|нет|не|никогда"
FOREIGN_CONDITION = (
    r"wenn|falls|sobald|nachdem|erst|morgen|später|si(?= \w)|cuando|después"
    r"|mañana|quand|après|demain|quando|depois"
    r"|amanhã|dopo|domani|если|когда|после|завтра"
)
NEGATION = _words(r"no|not|never|nope|nah|neither|nor|nobody|nothing|none|hardly|without", FOREIGN_NEGATION)
OF_CONSENT = _words(
    rf"{_ASSENT}\w*|authori\w+|permission|proceed\w*|ahead|go|want\w*|like|wish|ready|sure|certain|convinced|decided",
    r"yes|yet|now|today|mean|meant|think|ask\w*|ok|okay|fine|good|right|correct|happy|comfortable|you|thanks|way|so",
    r"do (?:it|that|this|anything)|need|necessary|interested|time|chance|answer|allowed|bother|touch|happen\w*",
)
"""A negation in the same clause as one of these is a refusal."""
HOLDS_BACK = _words(
    r"if|unless|until|till|whether|provid(?:ed|ing)(?! (?:are|is|above|earlier)|[,.]|\Z)|assuming|supposing|in case",
    r"given(?= that| there| no)|just (?:the|that|this|th[eo]se|one|for)",
    r"(?:as|so) long as|as soon as|on (?:\w+ )?conditions?|condition(?:al|ed)|contingent|subject to|depend\w*|pending",
    r"when(?! (?:will|would|can|do|does|should|is)\b)|whenever|once|after|afterwards|before|beforehand|the moment",
    r"first(?! (?:class|name|one|option|flight|leg)\b)|later|yet|eventually|soon|someday|in (?:a|an|\d+|a few|\w+) "
    r"(?:bit|while|moment|minutes?|hours?|days?|weeks?|months?)|in (?:principle|theory)|for now|upon",
    r"wait\w*|hold|hang on|stop|halt|pause|abort|refrain|postpone|delay|defer|stand by",
    r"(?:one|a) (?:moment|sec|second|minute)",
    r"never ?mind|forget|scratch|disregard|ignore|undo|retract|revoke|withdraw (?:my|that)|take (?:it|that) back|oops",
    r"second thoughts?|(?:changed?|make up) my mind|actually|kidding|joking|joke|jk",
    r"sarcas\w+|yeah,? right|you wish|typo",
    r"maybe|perhaps|probably|possibly|might|unsure|doubt|guess|suppose|almost|hypothetical\w*|pretend|imagine|tempt\w+",
    r"let me(?! know)|give me (?:a|some|time)|get back to you|let you know|think (?:about|it over)|sleep on|reconsider",
    r"(?:i|we) (?:will|must|should|(?:still |just )?(?:need|have|want|would like) to) (?:double-)?"
    r"(?:think|check|ask|talk|speak|consult|discuss|see|look|review|decide|call|verify|know|consider|pass|keep|tell)",
    r"still (?:needs?|have to|has to)|(?:has|have|needs?|must)(?: to)? (?:agree|approve|confirm|sign|check)",
    r"(?:needs?|requires?|awaiting)(?: \S+){0,3} (?:approval|permission|consent|sign-off|ok|go-ahead)",
    r"instead|rather|except|excluding|apart from|other than|however|though|although",
    r"only|prefer|different|wrong|incorrect",
    r"refuse|decline|reject|disagree|object|forbid\w*|against|deny|denied|myself",
    r"elsewhere|too (?:much|expensive|high|low)",
    r"(?:leave|keep) (?:it|them|that|things|everything)|as (?:it is|they are|is)",
    r"make (?:it|that) (?!so|happen|change|update|booking|payment|transfer)\w+",
)
"""A condition, a delay, a doubt, a change or a retraction, wherever it stands."""
ASIDE = re.compile(
    r"(?:and|also|because|since|as (?:i|we|it|they|the|my))\b|(?:the |my )?reason\b"
    r"|(?:that|it|what)(?: is| would be)? an? (?:\w+ )?(?:relief|help)|hopefully|(?:i|we) hope\b"
    r"|(?:(?:(?:i|we) [\w ]{0,30}? and )?(?:i am|we are) )?(?:so |very |really )?"
    r"(?:glad|relieved|grateful|excited|looking forward|happy\Z)|[\w ]{1,30} is (?:exactly )?what (?:i|we) want"
    r"|(?:i|we) have (?:checked|backed|saved|decided|made|a (?:backup|copy))"
    r"|(?:(?:it|they|the|my|this|that)\b[\w ]{0,30}?) (?:was|were|came|broke|arrived"
    r"|stopped|(?:is|are) (?:all )?(?:broken|damaged|defective|too|unused|junk|obsolete|backed up))\b"
    r"|have an? \w+ (?:day|evening|weekend)"
    r"|you(?: are| have been) (?:an? |so |very )?(?:help\w*|great|kind|star|the best)"
)
"""What may stand beside a bare yes: a reason, a further request, thanks."""
IDENTIFIES = re.compile(r"(?:my|the) (?:(?!card|account)\w+ )?(?:id|number|name|code|email(?: address)?) is\b")
"""Its number is no change to what was proposed."""
REMARK = re.compile(
    r"(?!.*\b(?:would(?! appreciate)|should|must|could|(?:has|have|needs?) to|say|says|said)\b)"
    r"(?:(?:i|we|it|they|he|she|you|there) (?!will|shall)\w"
    r"|(?:(?:that|this|th[eo]se|the|my|our|all)\b[\w ]{0,40}?|\w+) "
    r"(?:is|are|was|were|ha[sd]|have|does|did|\w+ed|looks?|seems?|works?|makes?|helps?|saves?|reads?|broke|came)\b)"
)
"""A whole sentence about how things are. It may stand beside a go-ahead, where a fragment would qualify that."""
WHAT_FOLLOWS = re.compile(
    r"(?:and )?(?:how (?:long|soon)|when (?:will|can|should|do|does)|will i (?:get|receive) an?)\b"
)
"""A question that takes the act for granted."""
SUITS = re.compile(
    r" (?:(?:is|are|sounds?|looks?) (?:fine|ok|okay|good|great|perfect|acceptable)|works?)(?: for me)?\Z"
)
TIME = _words(
    r"tomorrow|tonight|(?:next|this) (?:week\w*|month|year|time|afternoon|evening)",
    r"(?:mon|tues|wednes|thurs|fri|satur|sun)day",
    r"noon|midnight|\d+ ?[ap]m|end of",
)
"""It puts the act off, unless the proposal spoke of it too."""
REPORTS = _words(
    r"sa(?:y|ys|id|ying)|told|tells?|wrote|writes?|written|reads|repl(?:y|ied)|answered|typed?|clicked|asked|quote",
    r"according|last time|yesterday|used to|usually|normally|always|example|options?(?=:)",
)
"""What follows it in the sentence is somebody's words, or a story."""
OPENS_QUESTION = re.compile(
    r"(?:(?:and|so|also|but) )?(?:what|why|how|which|who|where|when"
    r"|(?:do|does|did|is|are|was|will|would|can|could|should|shall|may) (?:i|we|you|there)"
    r"|(?:does|is|was|will|would|can|could|should) (?:it|that|this|the|my))\b"
)

ACTS = (
    "refund reimburse, cancel terminate, delete remove erase wipe drop, book reserve, send email mail post forward",
    "change update modify switch edit reschedule move, pay charge transfer, buy purchase order, upgrade, downgrade",
    "exchange swap replace, return, close, create, deploy release, publish, merge, push, install, restart, reset",
    "archive, renew, schedule, overwrite, rename, unsubscribe, deactivate disable, activate enable, invite",
    "add addition, migrate, share",
)
"""Verbs that name an act. Commas part the acts, and words within one mean much the same."""
LIGHT_VERBS = "process do make issue submit complete finalize finalise execute apply run place put start initiate use"
"""They take their meaning from their object: "process the refund"."""
PLAIN_WORDS = (
    "a an the my our your it its them that this these those all both of to for on in at as with and then back me us i"
    " we you now please away through up out full whole entire same original above way is are be have has from by thanks"
    " change request transaction action plan operation detail option one thing everything money amount payment"
    " method work right immediately today good permanently mentioned described listed proposed suggested discussed"
    " outlined new booking him her item"
)
"""They add nothing to what was proposed."""
