"""Every sentence that Terret says to a model. A policy replaces any of them by its key."""

import re
from collections.abc import Mapping

from msgspec import Struct, field

from terret.core.wording import (
    actions,
    constraints,
    emulation,
    guards,
    healing,
    masking,
    realization,
    regulation,
    skills,
    steering,
    turn,
)

BUILT_IN: dict[str, str] = {
    key: sentence
    for module in (
        turn,
        skills,
        realization,
        emulation,
        actions,
        constraints,
        guards,
        regulation,
        steering,
        healing,
        masking,
    )
    for key, sentence in module.SENTENCES.items()
}

PLACEHOLDER = re.compile(r"\{([a-z_]+)\}")


class Wording(Struct, frozen=True):
    sentences: Mapping[str, str] = field(default_factory=lambda: BUILT_IN)

    def say(self, key: str, /, **values: object) -> str:
        """The sentence, each `{name}` filled in. Other braces stay, so a sentence may show JSON."""
        sentence = self.sentences.get(key, BUILT_IN[key])
        return PLACEHOLDER.sub(lambda found: str(values.get(found[1], found[0])), sentence)
