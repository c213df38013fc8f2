"""Every dialect, by name."""

from terret.dialects.chat import CHAT
from terret.dialects.dialect import Dialect

DIALECTS: dict[str, Dialect] = {dialect.name: dialect for dialect in (CHAT,)}
