"""`help()` is enough: each public name explains its parameters and its result, with an example that runs."""

import doctest
import importlib
import inspect
import re

import matplotlib.pyplot as plt
import pytest

from odgr.recognizers.catalog import RECOGNIZERS, recognizer_class

PACKAGES = ("odgr", "odgr.compat", "llmplan")
NO_RESULT = (None, "None", inspect.Signature.empty)


def is_ours(item):
    return (getattr(item, "__module__", None) or "").startswith(PACKAGES)


def public_names():
    """The public functions and classes, and the recognizers that `make_recognizer` builds."""
    for package in PACKAGES:
        module = importlib.import_module(package)
        yield from ((f"{package}.{name}", getattr(module, name)) for name in module.__all__)
    yield from ((f"odgr.recognizer.{name}", recognizer_class(name)) for name in RECOGNIZERS)


def public_members(name, kind):
    for member, value in inspect.getmembers(kind):
        function = value.fget if isinstance(value, property) else getattr(value, "func", value)
        if not member.startswith("_") and inspect.isroutine(function) and is_ours(function):
            yield f"{name}.{member}", value


NAMES = {name: item for name, item in public_names() if callable(item) and is_ours(item)}
MEMBERS = {
    member: value
    for name, item in NAMES.items()
    if inspect.isclass(item) and ".recognizer." not in name
    for member, value in public_members(name, item)
}


def signature(item):
    try:
        return inspect.signature(item)
    except (TypeError, ValueError):  # a property, or an exception's class
        return inspect.Signature()


@pytest.mark.parametrize("name", NAMES | MEMBERS)
def test_parameters_and_result_are_explained(name):
    item = (NAMES | MEMBERS)[name]
    text = inspect.getdoc(item)
    assert text
    explained = set(re.findall(r"^    \**(\w+): \S", text, re.MULTILINE))
    assert not signature(item).parameters.keys() - explained - {"self"}
    returns = inspect.isroutine(item) and signature(item).return_annotation not in NO_RESULT
    if returns and (name in NAMES or signature(item).parameters.keys() - {"self"}):
        assert re.search(r"^(Returns|Yields):", text, re.MULTILINE)


@pytest.mark.parametrize("name", NAMES | MEMBERS)
def test_examples_run(name, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc((NAMES | MEMBERS)[name]) or ""
    examples = doctest.DocTestParser().get_doctest(text, {"__name__": "__main__"}, name, None, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    failed, tried = runner.run(examples)
    plt.close("all")
    assert not failed
    assert tried or name in MEMBERS
