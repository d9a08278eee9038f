"""Every public name explains itself, and its example runs."""

import doctest
import inspect
import re
from importlib import import_module

import keras
import numpy as np
import pytest

import bubs
from tests.support import ROOT

REFERENCE = "".join(page.read_text() for page in ROOT.glob("docs/reference/*.md"))
NAMES = re.findall(r"(?m)^::: (\S+)", REFERENCE)
NEED_EXTRAS = ("bubs.spacy", "bubs.spark")
# Keras's own methods, and what only bubs calls.
NOT_FOR_USERS = {
    "build", "call", "compute_mask", "compute_output_shape", "compute_output_spec", "get_config",
    "from_config", "of", "pair", "part_names",
}  # fmt: skip


def find(name):
    module, _, last = name.rpartition(".")
    return getattr(import_module(module), last)


def test_the_reference_has_every_public_name_and_command():
    from bubs.cli.main import main

    modules = bubs, bubs.layers, bubs.metrics, bubs.explore
    listed = [find(name) for name in NAMES if not name.startswith(NEED_EXTRAS)]
    assert [
        name for each in modules for name in each.__all__ if getattr(each, name) not in listed
    ] == []
    assert [name for name in main.commands if f"`bubs {name}`" not in REFERENCE] == []


def assert_explains(function, text):
    signature = inspect.signature(function)
    for name, parameter in signature.parameters.items():
        assert name in ("self", "cls") or re.search(rf"(?m)^ +\**{name}: ", text), (function, name)
        if parameter.kind == parameter.VAR_KEYWORD:  # Only where a framework's protocol has them.
            assert re.search(r"\*\*kwargs: (Keras|spaCy)'s own", text), function
    if inspect.isroutine(function) and signature.return_annotation not in (None, "None"):
        assert "Returns:" in text, function


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(each, marks=[pytest.mark.live] * each.startswith(NEED_EXTRAS))
        for each in NAMES
        if ".errors." not in each
    ],
)
def test_arguments_results_and_examples(name):
    found = find(name)
    text = inspect.getdoc(found)
    if not inspect.isclass(found):
        assert_explains(found, text)
        return
    for method, value in vars(found).items():
        is_ours = getattr(getattr(found, method, None), "__module__", "").startswith("bubs")
        if (
            isinstance(value, classmethod | type(find))
            and is_ours
            and method[0] != "_"
            and method not in NOT_FOR_USERS
        ):
            assert_explains(getattr(found, method), inspect.getdoc(getattr(found, method)))
    if "Args:" not in text:  # A record that bubs returns, and users never make.
        assert "Attributes:" in text
        return
    assert_explains(found.__init__, text)
    example = doctest.DocTestParser().get_doctest(
        text, {"bubs": bubs, "keras": keras, "np": np}, name, None, 0
    )
    assert example.examples and not doctest.DocTestRunner().run(example).failed
