"""Words that say nothing about a topic. They also tell which language a skill is written in."""

_WORDS = {
    "english": """
        a about above after again all also am an and any are as at be because been before being below between both but
        by can cannot could d did didn do does doesn doing don during each eg either else etc even ever every few for
        from had has have having he her here him his how i if in into is isn it its just ll m may me might more most
        much must my no nor not now of off on once one only onto or other our out over own re s same shall she should
        so some such t than that the their them then there these they this those through to too until up upon us ve
        very via was we were what when whenever where whether which while who why will with within without would yes
        yet you your
        anything ask asked asks e g get gets getting give go going got hello help helps hey hi including know let like
        make makes making mentions need needed needs ok okay please skill something sure tell thank thanks thing things
        try trying use used uses using want wanted wants way
        """,
    "spanish": """
        al como cómo con cuando cuándo de del el ella en es esta está este esto favor hay hola la las le lo los mi mis
        muy necesito nuestra nuestro para pero por puedes que qué quiero se si sin sobre su sus un una y ya
        """,
    "french": """
        à au aux avec besoin bonjour c ce ces cette comment dans de des du elle en est et faut il j je l la le les leur
        ma mais merci mes mon n ne nos notre nous ou par pas peux plaît pour qu quand que qui sa se ses son sont sur tu
        un une veux vos votre vous
        """,
    "german": """
        aber als auf aus bei bitte das dass dem den der des die du ein eine einem einen einer eines es für hallo ich
        ihr im ist kann kannst mein meine mir mit muss nach nicht oder sich sie sind über um und unser unsere vom von
        vor wenn werden wie wir wird zu zum zur
        """,
    "portuguese": """
        ao aos com como da das de dos é em essa esse esta está este eu favor isso mas meu minha na não nas nos nossa
        nosso o olá os ou para pode por preciso quando que quero se sem seu sua um uma você
        """,
    "italian": """
        al alla che ci come con da dal dei del della delle di è favore gli il la le lo mi mia mio nel nella non nostro
        per puoi quando questa questo se si sono su sul un una uno voglio
        """,
    "dutch": """
        aan als bij dat de deze die dit een en er graag het hoe ik je kan maar met mijn moet naar niet om ons onze op
        te uit van voor wanneer wat wij wil zijn
        """,
    "russian": """
        а бы в вы да для до его если за и из или к как когда ли мне мой мы на надо наш не но нужно о от по пожалуйста
        при с со так то у что это я
        """,
}

STOP_WORDS = {language: frozenset(words.split()) for language, words in _WORDS.items()}

_COMMON = """
    action add agent answer apply assistant available back best big build call case change check clear code complete
    content correct create current data day describe detail different edit end example existing explain file find
    first fix follow full generate good guide handle high information keep large last line list long look main manage
    many message name new next number open part people problem process project provide put question quick read ready
    related remove request result right run say see set show simple small specific start step support system take task
    text time today tool two type update user value work write
    """

COMMON_WORDS = tuple(_COMMON.split())
"""English words that any task may hold. A small library's own statistics cannot show that they mean little."""
