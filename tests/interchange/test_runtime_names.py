"""The rows of the runtimes name and classify the frames of other tools' files, as they do ours."""

import pytest

from support.pprof import Proto

HEAD = "app 12/13 [001] 5.000001:       1000 cpu-clock:\n"
EXTENSION = "/srv/fast.cpython-311-x86_64-linux-gnu.so"


def as_perf_script(*names):
    return HEAD + "".join(f"\t{i + 1}0 {name}+0x4 ({EXTENSION})\n" for i, name in enumerate(names))


def as_pprof(*names):
    proto = Proto(("cpu", "nanoseconds"))
    mapping = proto.mapping(EXTENSION, 0x1000, 0x2000)
    locations = [
        proto.location(name, mapping=mapping, address=0x1000 + i) for i, name in enumerate(names)
    ]
    proto.sample(locations, [1000])
    return proto.bytes()


@pytest.fixture(params=[as_perf_script, as_pprof])
def shown(request, fold):
    """The functions that are shown of a stack. Both have the leaf first."""

    def convert(*names, options=()):
        (stack,) = fold(request.param(*names), *options)
        return tuple(name for name in reversed(stack) if name != "app")

    return convert


def test_cython_functions_read_as_in_their_source_without_the_glue(shown):
    stack = ("__pyx_pf_4fast_6Series_2total", "__Pyx_PyObject_Call", "main")
    assert shown(*stack) == ("fast.Series.total", "main")
    assert shown(*stack, options=["--all-frames"]) == ("fast.Series.total", *stack[1:])


def test_glue_without_a_caller_keeps_its_time(shown):
    assert shown("__Pyx_PyObject_Call") == ("__Pyx_PyObject_Call",)


def test_what_nuitka_compiled_is_shown_where_no_python_frame_stands_for_it(shown):
    stack = ("impl_app$$$function__1_spin", "CALL_FUNCTION_NO_ARGS", "modulecode_app", "main")
    assert shown(*stack) == stack


@pytest.mark.parametrize("tier", ["QuickJitted", "OptimizedTier1"])
def test_a_method_in_the_perf_map_of_dotnet_is_a_dotnet_frame(report, tier):
    listed = f"instance void [Shop] Shop.Cart::Add(int32)[{tier}]"
    (function,) = report(f"{HEAD}\t7f10 {listed}+0x1c (/tmp/perf-12.map)\n")["functions"]
    found = (function["name"], function["module"], function["kind"])
    assert found == ("Shop.Cart.Add", "Shop.dll", "dotnet")
