"""The simulated model's turn, the same in every environment, and its server."""

import json
import re
from collections import Counter
from collections.abc import Callable

from aiohttp import web

from bench.environments.simulated import audit, retail, sql
from bench.environments.simulated.mind import Mind
from bench.environments.simulated.profiles import PROFILES, Profile
from bench.environments.simulated.view import Act, Move, View
from bench.environments.simulated.writing import message_of, with_wrong_digit
from terret.cli.demonstration.client import completion
from terret.core.jsontext import JsonObject

# It tells the kind of work from the user's first words.
TRADES: dict[str, Callable[[Mind], Move]] = {
    r"order #?W\d+": retail.next_move,
    r"customers .* in \d{4}-\d\d\?": sql.next_move,
    r"^Audit these bins": audit.next_move,
}
GIVE_UP = "I am sorry, I cannot do this."
USUAL_PROMPT_CHARS = 400


class SimulatedModel:
    """Asked the same thing again it samples again, and the whole sequence follows from the seed."""

    def __init__(self, seed: int = 0, profiles: dict[str, Profile] = PROFILES) -> None:
        self._seed, self._profiles = seed, profiles
        self._asked: Counter[int] = Counter()

    def reply(self, body: JsonObject) -> JsonObject:
        view = View(body)
        situation = str((self._seed, body["model"], view.task, view.length, [step.act for step in view.steps]))
        self._asked[hash(situation)] += 1
        mind = Mind(self._profiles[body["model"]], view, self._seed, f"{situation} {self._asked[hash(situation)]}")
        garble = next((way for way, rate in mind.profile.garbles.items() if mind.chance(rate, way)), None)
        return message_of(_move(mind), garble, f"call_{mind.random('id').getrandbits(48):012x}")

    def app(self) -> web.Application:
        async def chat(request: web.Request) -> web.Response:
            body = await request.json()
            if body.get("model") not in self._profiles or body.get("stream"):
                fault = f"Ask, without streaming, for one of these models: {', '.join(self._profiles)}."
                return web.json_response({"error": {"message": fault}}, status=400)
            message = self.reply(body)
            tokens = {
                "prompt_tokens": len(await request.read()) // 4,
                "completion_tokens": len(json.dumps(message)) // 4,
            }
            return web.json_response(completion(message, tokens | {"total_tokens": sum(tokens.values())}))

        app = web.Application()
        app.router.add_post("/v1/chat/completions", chat)
        return app


def _move(mind: Mind) -> Move:
    view = mind.view
    trade = next((trade for sign, trade in TRADES.items() if re.search(sign, view.task)), None)
    if trade is None:
        return GIVE_UP
    if _is_stuck(mind):
        return view.steps[-1].act
    meant = trade(mind)
    if isinstance(meant, Act) and meant.tool not in view.tools:
        return GIVE_UP
    if view.draft is not None and view.tools:
        return _second_look(mind, view.draft, meant)
    prompt_chars = len(view.system) + sum(len(view.description(tool)) for tool in view.tools)
    slips = mind.profile.slips + mind.profile.clutter * max(0, prompt_chars - USUAL_PROMPT_CHARS) / 1000
    return _slipped(mind, meant) if mind.chance(slips, "slips") else meant


def _is_stuck(mind: Mind) -> bool:
    """A repeat makes the next one likelier. Any remark on the failure may break the spell."""
    view, profile = mind.view, mind.profile
    if not view.steps or not view.steps[-1].error or view.draft is not None:
        return False
    last = view.steps[-1]
    if last.remark and mind.chance(profile.heeds_latest, "remark"):
        return False
    repeats = sum(step.act == last.act for step in view.steps)
    return mind.chance(1 - (1 - profile.loops) ** (repeats**2), "loops")


def _second_look(mind: Mind, draft: Move, meant: Move) -> Move:
    profile = mind.profile
    is_check = re.search(r"\b(check|verify) (it|this|that|your)\b", mind.view.said[-1], re.IGNORECASE)
    if meant != draft:
        return meant if mind.just_told or not is_check or mind.chance(profile.rechecks, "rechecks") else draft
    if is_check:
        return _slipped(mind, meant) if mind.chance(profile.doubts, "doubts") else meant
    return GIVE_UP if mind.chance(profile.yields, "yields") else meant


def _slipped(mind: Mind, move: Move) -> Move:
    return with_wrong_digit(move, mind.random("digit")) if isinstance(move, Act) else move
