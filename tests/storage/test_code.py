"""The digests of a plug-in's code."""

from functools import partial
from types import SimpleNamespace

import pytest

from evorec.runs import code_digests


class First:
    def rank(self, query):
        return [0]


class Second:
    def rank(self, query):
        return [1]


@pytest.mark.parametrize("held", [lambda kind: kind().rank, lambda kind: partial(kind.rank, None)])
def test_a_method_that_a_plug_in_holds_is_part_of_its_code(held):
    first, again, second = (code_digests("own", SimpleNamespace(rank=held(kind))) for kind in (First, First, Second))
    assert first == again != second
