"""Both endings, through the real parties and their store, beside plaintext."""

from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from heagg.audit.deployment import deploy
from heagg.audit.schemes.paper import eoa_model
from heagg.codes import Model
from heagg.codes.rule import CLOSED
from heagg.errors import InputError, ProtocolError
from heagg.protocol.terminal import OpenGroup

CODES = {"three blocks": 520, "one code": 1, "a full block": 254}


@pytest.fixture(scope="module")
def narrow(people):
    return eoa_model(Model.default(), people[:, 0])


@pytest.fixture(scope="module")
def doors(people, narrow):
    """A terminal with each ending, and each group's codes."""
    with deploy(narrow) as site:
        for name, codes in CODES.items():
            protection = "none" if codes == 1 else "masked"
            site.write(name, people[:codes, :1], protection, None)
        files = [site.add_terminal(*CODES, scores=scores) for scores in (True, False)]
        yield [site.terminal(file.name) for file in files], {n: site.codes(n) for n in CODES}


@given(st.integers(0, 1199), st.data())
def test_both_endings_decide_as_plaintext_at_and_beside_each_cutoff(
    doors, narrow, people, visitor, data
):
    (terminals, codes), face, cutoffs, expected = doors, people[visitor, 1], {}, []
    for name, count in CODES.items():
        scores = codes[name].astype(int) @ narrow.query(face)
        cutoffs[name] = scores + data.draw(st.sampled_from([1, 2]))
        cutoffs[name][:: data.draw(st.integers(2, 9))] = CLOSED
        place = data.draw(st.sampled_from([0, 253, 254, 507, 508, -1]) | st.integers(0)) % count
        cutoffs[name][place] = scores[place] + (gap := data.draw(st.integers(-1, 1)))
        expected += [name] * (gap <= 0)
    with patch.object(OpenGroup, "cutoffs", lambda group, *_, **__: cutoffs[group.header.name]):
        for terminal in terminals:
            assert [each.group for each in terminal.search(face, CODES)] == expected


def test_a_group_without_hints_gains_them_for_a_one_bit_terminal(people):
    with deploy(Model.default()) as site:
        site.enrol("old", people[:3, 0])
        site.drop_hints("old")
        door = site.add_terminal("old", scores=False)
        assert site.terminal(door.name).verify("old", people[0, 0]).accepted

        site.drop_hints("old")  # which no administrator's command does
        site.attack(query=lambda _: pytest.fail("it fell back to another query"))
        with pytest.raises(ProtocolError, match="lacks its hints") as refusal:
            site.terminal(door.name).verify("old", people[0, 0])
        assert "heagg rotate" in refusal.value.hint


def test_a_model_whose_queries_could_wrap_is_kept_from_one_bit_terminals(people):
    default = Model.default()
    graded = Model.assemble(replace(default.network, query_bound=127), default.calibration)
    with deploy(graded) as site:
        site.enrol("graded", people[:3, 0])
        with pytest.raises(InputError, match="above the limit of 32,753"):
            site.add_terminal("graded", scores=False)
        assert site.admin.terminals.all() == []
        door = site.add_terminal("graded", scores=True)
        assert site.terminal(door.name).verify("graded", people[0, 0]).accepted


def test_a_group_cannot_outgrow_its_one_bit_terminals(people, narrow, monkeypatch):
    monkeypatch.setattr("heagg.admin.group.MAX_COMPARED_BLOCKS", 1)
    with deploy(narrow) as site:
        group = site.write("growing", people[:254, :1], "masked", None)
        site.add_terminal("growing", scores=False)
        with pytest.raises(InputError, match="at most 254 codes while a terminal learns only"):
            site.write("growing", people[:255, :1], "masked", site.repository.read("growing"))
        assert site.repository.header("growing").codes == len(group.layout.codes)
