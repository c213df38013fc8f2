"""Imports the folder that `--plugins` names. Nothing else in Terret runs an operator's code as a module."""

import sys
import traceback
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from terret.policy.cel.compiler import BUILT_IN_NAMES
from terret.policy.plugins.functions import PLUGINS, PluginFunction
from terret.policy.problems import PolicyError, Problem
from terret.policy.sections.guards import GuardExpression

_PACKAGE = "terret_plugins"
"""The files are imported as its modules, so that a plug-in named `json.py` hides nothing."""


def load_plugins(folder: Path | None) -> None:
    """Replace the process's plug-ins with this folder's. Raises `PolicyError`, with a file and a line."""
    PLUGINS.clear()
    for name in [name for name in sys.modules if name.partition(".")[0] == _PACKAGE]:
        del sys.modules[name]
    if folder is None:
        return
    folder = folder.resolve()
    package = sys.modules[_PACKAGE] = module_from_spec(ModuleSpec(_PACKAGE, None, is_package=True))
    package.__path__.append(str(folder))
    for file in sorted(folder.iterdir()):
        if file.suffix == ".py" and not file.name.startswith(("_", ".")):
            for value in list(vars(_imported(file)).values()):
                if getattr(value, "__dict__", {}).get("__terret_function__"):
                    _register(value, file)


def loaded_folder() -> str | None:
    return sys.modules[_PACKAGE].__path__[0] if _PACKAGE in sys.modules else None


def _imported(file: Path) -> ModuleType:
    name = f"{_PACKAGE}.{file.stem.replace('.', '-')}"
    if name not in sys.modules:  # an earlier file may have imported it
        spec = spec_from_file_location(name, file)
        assert spec and spec.loader
        sys.modules[name] = module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except (Exception, SystemExit) as error:
            message = (
                f"This plug-in cannot be imported: {type(error).__name__}: {getattr(error, 'msg', None) or error}."
            )
            raise PolicyError([Problem(*_place(error, file), message)]) from None
    return sys.modules[name]


def _place(error: BaseException, file: Path) -> tuple[str, int]:
    """The innermost line that is in the plug-ins' folder."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
    return next(
        ((name, line or 0) for name, line in reversed(places) if Path(name).parent == file.parent), (str(file), 0)
    )


def _register(value: object, file: Path) -> None:
    assert callable(value)
    try:
        function = PluginFunction(value)
    except (TypeError, NameError, AttributeError) as error:
        line = getattr(getattr(value, "__code__", None), "co_firstlineno", 0)
        message = f"An expression cannot call `{getattr(value, '__name__', value)}`: {error}."
        raise PolicyError([Problem(str(file), line, message)]) from None
    name, other = function.name, PLUGINS.get(function.name)
    if name in BUILT_IN_NAMES or name in GuardExpression.functions:
        fault = f"`{name}` is one of Terret's own functions."
    elif other and other.call is not value:
        fault = f"`{name}` is also defined at {other.file.name}:{other.line}."
    elif not (name.isascii() and name.isidentifier()):
        fault = f"`{name}` is not a name that an expression can hold."
    else:
        PLUGINS[name] = function
        return
    raise PolicyError([Problem(str(function.file), function.line, fault, "Give it another name.")])
