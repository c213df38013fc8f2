"""A plug-in's function, as an expression calls it."""

import inspect
import json
import logging
import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from terret.core.consults import Question, consult
from terret.core.jsontext import JsonError, dumps_text, loads
from terret.policy.cel.functions import Function
from terret.policy.cel.values import MAX_SIZE, EvaluationError, fill

_SLOW_SECONDS = 0.05
_ENCODER = json.JSONEncoder(allow_nan=False)
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)

log = logging.getLogger("terret.plugins")


class PluginError(Exception):
    """The message is a clause that follows the function's name, such as "raised KeyError at sql.py:7"."""


class PluginFunction:
    def __init__(self, call: Callable[..., Any]) -> None:
        """Raises `TypeError` or `NameError` for a signature that an expression cannot use."""
        self.call, self.name = call, call.__name__
        code = inspect.unwrap(call).__code__
        self.file, self.line = Path(code.co_filename), code.co_firstlineno
        self.is_async = inspect.iscoroutinefunction(call) or inspect.iscoroutinefunction(inspect.unwrap(call))
        signature = inspect.signature(call, eval_str=True)
        self.signature = self.name + str(signature.replace(return_annotation=signature.empty))
        parameters = signature.parameters.values()
        if any(each.kind not in _POSITIONAL for each in parameters):
            raise TypeError("it must take a fixed list of arguments by position")
        self._hints = {each.name: Any if each.annotation is each.empty else each.annotation for each in parameters}
        msgspec.inspect.multi_type_info(self._hints.values())  # raises for annotations that cannot be checked
        takes = " ".join("any" if each.default is each.empty else "any?" for each in parameters)
        self.in_expressions = Function(self._apply, takes)
        self._slow_seconds = _SLOW_SECONDS

    def argument(self, at: int, value: Any) -> Any:
        """One argument, in the type of its annotation."""
        name, hint = list(self._hints.items())[at]
        try:
            return msgspec.convert(value, hint)
        except msgspec.ValidationError as error:
            raise PluginError(f"cannot take this `{name}` ({error})") from None

    def arguments(self, text: str) -> Sequence[Any]:
        """They are read from JSON, so they are copies, and the function cannot alter what other guards see."""
        return [self.argument(at, value) for at, value in enumerate(loads(text))]

    def raised(self, error: BaseException) -> PluginError:
        """The error's message may quote a key or a URL, and this is stored and told to the model, so it is left out."""
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(self.file)
        ]
        return PluginError(f"raised {type(error).__name__} at {self.file.name}:{lines[-1] if lines else self.line}")

    def _apply(self, *values: Any) -> Any:
        fill(values)
        arguments = dumps_text(values, sort=self.is_async)
        try:
            return loads(self._consult(arguments) if self.is_async else self._run(arguments))
        except PluginError as error:
            raise EvaluationError(f"{self.name}() {error}") from None
        except JsonError:  # redaction has changed a recorded answer, or a value is nested too deeply
            raise EvaluationError(f"{self.name}() has a value that cannot be read") from None

    def _consult(self, arguments: str) -> str:
        self.arguments(arguments)
        answer = consult(Question(self.name, arguments))
        if answer.error:
            raise PluginError(answer.error)
        return answer.value

    def _run(self, arguments: str) -> str:
        given, began = self.arguments(arguments), time.perf_counter()
        try:
            value = self.call(*given)
        except (Exception, SystemExit) as error:
            raise self.raised(error) from None
        finally:
            self._warn_if_slow(time.perf_counter() - began)
        return as_json(value)

    def _warn_if_slow(self, seconds: float) -> None:
        if seconds > self._slow_seconds:
            self._slow_seconds = seconds * 2  # so that one slow function does not fill the log
            log.warning(
                f"The plug-in function {self.name} took {seconds * 1000:.0f} ms, and other requests waited for it. "
                "Make it quicker, or make it async."
            )


def as_json(value: Any) -> str:
    try:
        text = _ENCODER.encode(value)
    except (TypeError, ValueError, RecursionError):
        raise PluginError("returned something that is not JSON") from None
    if len(text) > MAX_SIZE:
        raise PluginError(f"returned more than {MAX_SIZE:,} characters")
    return text


PLUGINS: dict[str, PluginFunction] = {}
"""By name. They are loaded once, before any policy is read, and belong to the process as its imports do."""
