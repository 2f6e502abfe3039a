/* What Stackwell looks for in an interpreter's file, made from that interpreter's headers. */
#define Py_BUILD_CORE 1
#include <Python.h>

#if PY_MINOR_VERSION >= 13
#include <internal/pycore_ceval.h>
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_runtime.h>
#include <internal/pycore_runtime_init.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>

_PyRuntimeState _PyRuntime = {.debug_offsets = _Py_DebugOffsets_INIT("xdebugpy")};
#elif PY_MINOR_VERSION == 13
_PyRuntimeState _PyRuntime = _PyRuntimeState_INIT(_PyRuntime, "xdebugpy");
#else
char runtime[8] __asm__("_PyRuntime") = {1};
#endif

const unsigned long Py_Version = PY_VERSION_HEX;

void loop(void) __asm__("_PyEval_EvalFrameDefault");
void loop(void)
{
}
