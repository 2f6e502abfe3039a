"""profile(calls=True) and STACKWELL_CALLS."""

import pytest

from support.paths import PROGRAMS, ROOT
from support.traced import GPROF, INSTRUMENT, Traced

pytestmark = pytest.mark.usefixtures("package")

COUNTED = PROGRAMS / "library" / "counted.py"


@pytest.fixture
def play(run, stackwell):
    def play(python, scene, **options):
        result = run(python, "-W", "error", COUNTED, scene, **options)
        assert result.stderr == ""
        return Traced(stackwell, "out.data", result)

    return play


def short_names(calls):
    return {name.rpartition(".")[2]: count for name, count in calls.items()}


def test_each_region_has_exactly_its_own_calls(play, stackwell, python):
    assert play(python, "repeated").result.stdout == "True\n"
    for number in 1, 2, 3:
        traced = Traced(stackwell, f"{number}.data")
        expected = {"work": 1, "leaf": number, "look_up": 1, "__getitem__": 200}
        assert short_names(traced.calls) == expected
        assert traced.callers("work") == {"repeated": 1}
        assert not traced.report["notes"]
    line = COUNTED.read_text().splitlines().index("            work(number)") + 1
    folded = stackwell("convert", "3.data", "--lines", "-o", "-").stdout
    assert f";repeated (counted.py:{line});work " in folded


def test_older_and_newer_threads(play, python):
    traced = play(python, "threads")
    assert traced.callers("leaf") == {"work": 110}
    assert short_names(traced.callers("work")) == {"older_thread": 1, "run": 1}


def test_a_call_that_was_open_at_the_start_ends(play, python):
    traced = play(python, "outliving_its_starter")
    assert traced.callers("work") == {"outliving_its_starter": 1}
    assert traced.function("outliving_its_starter")["self"] >= 0.05e9


def test_children_and_workers(play, system_python):
    assert play(system_python, "children").calls["leaf"] == 111


def test_a_decorated_coroutine(play, system_python):
    traced = play(system_python, "decorated")
    assert traced.callers("work") == {"handler": 2}
    assert traced.calls["handler"] == 1
    assert not [row for row in traced.report["functions"] if "/python/stackwell/" in row["file"]]


@pytest.mark.parametrize("hooks", [INSTRUMENT, GPROF], ids=["instrumented", "pg"])
def test_an_extension_that_is_imported_in_the_region(run, stackwell, build, system_python, hooks):
    folder = build.extension("trace/myext.c", system_python, *hooks).parent
    run(system_python, COUNTED, "extension", env={"PYTHONPATH": f"{folder}:{ROOT}/python"})
    assert Traced(stackwell, "out.data").callers("step") == {"work": 5}
    again = Traced(stackwell, "again.data")
    assert again.callers("step") == {"work": 7}
    assert again.callers("work") == {"extension": 1}


@pytest.mark.parametrize("hooks", [INSTRUMENT, GPROF], ids=["instrumented", "pg"])
def test_a_c_program(run, stackwell, stackwell_path, build, hooks):
    folder = stackwell_path.parent
    flags = f"-I{ROOT}/include", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lstackwell"
    run(build.program("library/counted.c", *hooks, *flags))
    for name, works, leaves in ("first", 1, 3), ("second", 2, 11):
        traced = Traced(stackwell, f"{name}.data")
        assert traced.calls["work"] == works
        assert traced.callers("leaf") == {"work": leaves}
        assert set(traced.calls) <= {"work", "leaf", "spin"}
        assert not [note for note in traced.report["notes"] if "-pg" not in note]


@pytest.mark.parametrize("other", ["wall=True", "frequency=99", "memory=True"])
def test_calls_are_not_counted_while_sampling(run, system_python, other):
    script = f"import stackwell; stackwell.start(calls=True, {other})"
    assert "ValueError: calls" in run(system_python, "-c", script, status=1).stderr


def test_a_traced_program_cannot_count_a_region(stackwell, system_python):
    script = "import stackwell; stackwell.start('in.data', calls=True)"
    result = stackwell("trace", "--", system_python, "-c", script, status=1)
    assert "RuntimeError: `stackwell trace` is already" in result.stderr
