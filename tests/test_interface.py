"""What is public stays. To record additions: python -m tests.test_interface"""

import importlib
import inspect
from collections import ChainMap
from pathlib import Path

import typer

from llmplan.cli.app import build_app
from odgr.cli.app import app
from odgr.recognizers.catalog import RECOGNIZERS, recognizer_class

PACKAGES = ("odgr", "odgr.compat", "llmplan")
RECORD = Path(__file__).with_name("interface.txt")


def parameters(name, function):
    """A line for the callable and for each parameter: its place, if it has one, and whether it is needed."""
    yield name
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return
    for place, parameter in enumerate(signature.parameters.values()):
        position = f" at {place}" if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
        if parameter.name != "self":
            yield f"{name}({parameter.name}{position}){' required' * (parameter.default is parameter.empty)}"


def interface():
    for package in PACKAGES:
        module = importlib.import_module(package)
        for name in module.__all__:
            item = getattr(module, name)
            yield from parameters(f"{package}.{name}", item)
            ours = [base for base in getattr(item, "__mro__", ()) if base.__module__.startswith(PACKAGES)]
            for member, value in ChainMap(*map(vars, ours)).items():
                if not member.startswith(("_", "model_")):
                    yield from parameters(f"{package}.{name}.{member}", getattr(value, "__func__", value))
    for name in RECOGNIZERS:
        yield from parameters(f"recognizer {name}", recognizer_class(name))
    for package, commands in (("odgr", app), ("llmplan", build_app())):
        for name, command in typer.main.get_command(commands).commands.items():
            yield from (f"{package} {name} {flag}" for option in command.params for flag in option.opts)


def test_nothing_public_went_away_or_became_required():
    recorded, present = set(RECORD.read_text().splitlines()), set(interface())
    assert not {line for line in recorded - present if line.removesuffix(" required") not in present}
    assert not {
        line
        for line in present - recorded
        if line.endswith("required") and line.partition("(")[0] in recorded
    }


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in sorted(set(interface()))))
