"""The `skills` section of a policy."""

from typing import Annotated

from msgspec import Meta

from terret.policy.sections.section import Section

DEFAULT_SIZE = 120_000


class Skills(Section, frozen=True):
    count: Annotated[int, Meta(ge=1, le=10, description="The most skills that one message can call for.")] = 2
    threshold: Annotated[float, Meta(ge=0, description="The score that a skill needs.")] = 1.0
    size: Annotated[int, Meta(ge=100, description="The most characters of skills on one message.")] = DEFAULT_SIZE
    budget: Annotated[int, Meta(ge=100, description="The most characters of skills in a conversation.")] = 200_000
