"""What regulation says."""

SENTENCES: dict[str, str] = {
    # What was seen. Each detector has one, and it fills {seen} below.
    "loop.repeat": "You have called {tools} {count} times with the same arguments, and got the same result.",
    "loop.cycle": "You have gone through the same steps ({tools}) {count} times, with the same results.",
    "loop.same-failure": "{tools} has failed in the same way {count} times.",
    "loop.error-streak": "Your last {count} steps ({tools}) have all failed.",
    "loop.rewording": "You have asked {tools} for the same thing in {count} ways, and found nothing new.",
    "loop.stall": "Your last {count} steps ({tools}) gave only results that you already had.",
    "loop.fruitless": "Your last {count} steps ({tools}) have each failed or found nothing.",
    "loop.declined": "You have asked {tools} for the same thing in {count} ways, and it has not been done.",
    "loop.idle": "Your last {count} steps ({tools}) did nothing, and nothing has changed.",
    "loop.prose": "You have given the same reply {count} times.",
    "loop.rejected": "Your last {count} replies could not be used.",
    # What to try. It fills {advice}.
    "advice.repeat": "Once more will not change it. Go by what the result says, and take a different step.",
    "advice.cycle": "Work out why these steps lead back to the start, and try something that you have not tried.",
    "advice.same-failure": "Read the error, and deal with its cause or take another route.",
    "advice.error-streak": "Read the errors, and check what you are assuming before you act again.",
    "advice.rewording": "It may not be there. Look somewhere else, or say that you did not find it.",
    "advice.stall": "Act on what you know, or look somewhere new.",
    "advice.fruitless": "Stop guessing. Find out what is there, or say what you could not find.",
    "advice.declined": "Other words will not change that. Deal with the reason that was given, or take another route.",
    "advice.idle": "Call the tool that does the work, or say what is in the way.",
    "advice.prose": "If you said that you would do something, do it now. Otherwise say what is in the way.",
    "advice.rejected": "Keep the next one short, and follow the required format exactly.",
    "loop.hint": "[Note] {seen} {advice}",
    "loop.directive": (
        "[Stop] {seen} Do not do this again. {advice} If there is no other way, tell the user what is in the way."
    ),
    "loop.finding": "{seen} This would go on with that. {advice}",
    "loop.stopped": "I have stopped, because I kept repeating myself without getting further. How should I go on?",
    "result.remark": "[Note] {text}",
    "name.spaces": "Make the call again, with {names} as the user wrote it, spaces and all, quoted as the tool needs.",
    "name.backticks": "Make the call again, with {names} as the user wrote it, spaces and all, in backticks.",
    "budget.steps": "[Note] You have used {used} of your {limit} steps. Do what matters most, and finish.",
    "budget.tokens": "[Note] You have used about {used} of your {limit} tokens. Do what matters most, and finish.",
    "budget.spent": "[Stop] Your budget is used up. Give your final answer now, and say what is left undone.",
}
