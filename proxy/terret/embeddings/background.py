"""Unrelated skills and everyday messages. They show how near an embedding model puts texts that have no bearing."""

SKILLS = tuple(
    """
    water plants: Keep house plants and a garden alive through the seasons.
    tax return: Prepare a yearly income tax return, with deductions.
    tune guitar: Tune and restring a musical instrument.
    parse logs: Use when server logs must be filtered, grouped and counted.
    meal plan: Suggest recipes and a shopping list for the week.
    car service: Book a repair or an inspection for a vehicle.
    label images: Annotate photos to train a machine learning classifier.
    wedding speech: Write a toast or a speech for a celebration.
    dns records: Add or change the records of a domain name.
    insurance quote: Compare policies and estimate a premium.
    chess openings: Analyse a game and recommend moves.
    subtitle video: Transcribe a recording and time its captions.
    stock levels: Count the inventory of a warehouse and reorder from suppliers.
    lab protocol: Guide for preparing samples and recording an experiment.
    rent flat: Search listings for a home and arrange viewings.
    firmware flash: Use when a microcontroller needs new firmware.
    family tree: Trace ancestors through historical archives.
    language drill: Practise the vocabulary and grammar of a foreign language.
    sales leads: Qualify prospects and write outreach emails.
    medication reminder: Track doses and warn of interactions between drugs.
    map routes: Work out distances and directions between places.
    solve equations: Explain mathematics and physics problems step by step.
    sports scores: Look up fixtures, results and league tables.
    cite sources: Format a bibliography for an academic paper.
    back up phone: Copy contacts and files from a device to cloud storage.
    train dog: Teach a pet good habits.
    budget savings: Advise on personal spending, loans and investments.
    game levels: Balance the enemies and rewards of a video game.
    survey results: Use when questionnaire answers need statistics.
    fix plumbing: Mend a leaking tap or a blocked drain.
    news digest: Summarise today's headlines on politics and the economy.
    sort algorithms: Reference for data structures and their complexity in a programming language.
    """.strip().split("\n    ")
)

MESSAGES = tuple(
    """
    Hello, how are you?
    OK, do that please.
    That's not what I meant, try again.
    Can you help me with something?
    What do you think about this?
    Show me what is in that file.
    Explain this to me in simple terms.
    How many people live in Canada?
    Write a short story about a lighthouse.
    What should I cook tonight?
    When did the war end?
    Why is the sky blue?
    How does this line of code work?
    Print the result as a table.
    My number is 555 0134 and I live in Ohio.
    Find me a cheap bicycle.
    I have a headache, what can I take?
    Which is better, the first or the second?
    Gracias, eso es todo por hoy.
    Quelle heure est-il ?
    Was bedeutet dieses Wort?
    请给我讲一个故事
    これは何ですか
    Расскажи что-нибудь интересное
    """.strip().split("\n    ")
)
