"""Call graphs, as Graphviz draws them."""

from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from support.compiler import need_command
from support.timeline import Timeline, traced_calls


@pytest.fixture
def draw(stackwell, run):
    """The lines of text in the picture: the legend, each box by its first line, and each arrow."""

    def convert(*arguments, **options):
        stackwell("convert", *arguments, "-o", "a.dot", **options)
        result = run(need_command("dot"), "-Tsvg", "a.dot")
        assert result.stderr == ""
        graph = ElementTree.fromstring(result.stdout_bytes)[0]
        parts = {group.findtext("{*}title"): group for group in graph.iterfind("{*}g")}
        nodes = {key: lines_of(group) for key, group in parts.items() if "->" not in key}
        edges = {
            tuple(nodes[end][0] for end in key.split("->")): group
            for key, group in parts.items()
            if "->" in key
        }
        return SimpleNamespace(
            legend=" ".join(lines_of(graph)),
            texts=["".join(lines) for lines in nodes.values()],
            boxes={lines[0]: lines[1:] for lines in nodes.values()},
            arrows={ends: lines_of(group) for ends, group in edges.items()},
            dashed={ends for ends, group in edges.items() if is_dashed(group)},
        )

    return convert


def lines_of(group):
    return [text.text.strip() for text in group.iterfind("{*}text")]


def is_dashed(group):
    return "stroke-dasharray" in group.find("{*}path").attrib


def test_boxes_and_arrows_carry_their_shares(draw):
    picture = draw("in.data")
    assert picture.boxes["compute"] == ["ext.so", "self 20.0% (2.00 ms)", "total 80.0% (8.00 ms)"]
    assert picture.boxes["mix"][0] == "ext.so (inlined)"
    assert picture.arrows["main (app.py)", "compute"] == ["60.0%"]
    assert picture.arrows["compute", "compute"] == ["20.0%"]
    for fact in ("10 samples, 10.0 ms of cpu-clock", "7 samples lost", "own cost is 100.0%"):
        assert fact in picture.legend


def test_a_large_graph_keeps_its_hot_functions_connected(draw):
    chain = ";".join(f"link{index}" for index in range(200))
    text = "".join(f"app;main;{chain};hot{index} 1000\n" for index in range(20))
    text += "".join(f"app;main;cold{index} 1\n" for index in range(500))
    picture = draw("-", stdin=text)
    assert len(picture.boxes) == 60
    assert {f"hot{index}" for index in range(20)} <= set(picture.boxes)
    assert {callee for _, callee in picture.arrows} == set(picture.boxes) - {"main"}
    assert {picture.arrows[ends][0] for ends in picture.dashed} == {"97.6%"}
    assert "60 of 721 functions; their own cost is 97.6%" in picture.legend


def test_counted_calls_are_shown(draw, tmp_path):
    traced_calls().save(tmp_path / "calls.data")
    assert draw("calls.data").arrows["main", "work"] == ["50.0%", "2 calls"]


def test_hostile_names_stay_text(draw, printable_names):
    texts = [text.replace(" ", "") for text in draw("hostile.data").texts]
    for name in printable_names:
        assert any(text.startswith(name.replace(" ", "")) for text in texts)
    assert "\\N \\l\\" in draw("-", stdin="app;\\N \\l\\ 1\n").boxes


def test_no_samples_give_an_empty_picture(draw, tmp_path):
    Timeline().save(tmp_path / "empty.data")
    assert draw("empty.data").boxes == {}
