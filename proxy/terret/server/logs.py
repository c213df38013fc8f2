"""The log: one readable line for each event on a terminal, and JSON anywhere else."""

import atexit
import logging
import os
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import structlog
from structlog.typing import EventDict, FilteringBoundLogger, Processor

from terret.core.jsontext import dumps_text, utf8
from terret.core.printable import printable
from terret.core.secrets import MARK, spellings_of, without_secrets
from terret.server.log_writer import LogWriter

log: FilteringBoundLogger = structlog.get_logger()
writer = LogWriter(1)  # standard output
_secrets: set[bytes] = set()


def redact(secrets: Iterable[str]) -> None:
    """Keep these out of the log from now on. A client may put one in a name that it chooses, such as the episode's."""
    global _secrets
    _secrets = _secrets | spellings_of(secrets)  # a new set, since other threads may be reading the old one


def configure() -> None:
    rendering: list[Processor]
    if os.isatty(1):
        console = structlog.dev.ConsoleRenderer(sort_keys=False, pad_event_to=8)
        rendering = [structlog.processors.TimeStamper("%H:%M:%S", utc=False), _printable, console]
    else:
        rendering = [structlog.processors.TimeStamper("iso"), _json]
    structlog.configure(
        processors=[structlog.processors.add_log_level, *rendering, _redacted],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=lambda *_: writer,
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(handlers=[_Libraries()], level=logging.WARNING, force=True)
    logging.captureWarnings(True)  # they would be written straight to standard error, which may be blocked too
    if writer.thread.ident is None:
        writer.thread.start()
        atexit.register(writer.close)


def described(error: BaseException) -> dict[str, str]:
    """An error's type and place. Its message may quote a header or a conversation, so that is left out."""
    frames = traceback.extract_tb(error.__traceback__)[-4:]
    return {"error": type(error).__name__, "at": " > ".join(f"{Path(f.filename).name}:{f.lineno}" for f in frames)}


class _Libraries(logging.Handler):
    """Libraries' own warnings, without the values that they would fill in."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        log.warning(
            str(record.msg).partition("\n")[0][:200], library=record.name, **(described(error) if error else {})
        )


def _redacted(logger: Any, method: str, rendered: Any) -> Any:
    line = utf8(rendered)
    if not any(secret in line for secret in _secrets):
        return rendered
    return without_secrets(line, MARK, _secrets, recognized=False).decode(errors="replace")


def _json(logger: Any, method: str, event: EventDict) -> str:
    return dumps_text(event)


def _printable(logger: Any, method: str, event: EventDict) -> EventDict:
    """Clients choose some of these values, and must not be able to steer the terminal."""
    return {key: printable(value) if isinstance(value, str) else value for key, value in event.items()}
