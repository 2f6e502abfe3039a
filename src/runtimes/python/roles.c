/* Tells CPython's plumbing from its builtins, and from other code, by a function's name. */
#include "runtimes/python/bindings.h"

#include "base/system.h"

// clang-format off
static const char *const plumbing[] = {
    /* The evaluation loop and its frames */
    "_PyEval_Eval*", "_PyEval_Vector", "_PyEvalFrame*", "_PyEval_Frame*", "PyEval_Eval*",
    "_TAIL_CALL_*", "_PyFrame_*", "_PyThreadState_P*Frame", "_PyThreadState_BumpFramePointer*",
    "initialize_locals", "clear_thread_frame", "clear_gen_frame", "frame_dealloc", "PyFrame_New",
    "_Py_CheckFunctionResult", "_Py_*RecursiveCall*", "_Py_HandlePending", "eval_frame_handle_*",
    "_PyJIT_Entry",
    /* Calls */
    "*[vV]ector[cC]all*", "*[fF]ast[cC]all*", "*PyObject_Call*", "_PyObject_MakeTpCall",
    "PyEval_Call*", "*PyCFunction_Call", "cfunction_call*", "cfunction_enter_call", "method_call",
    "method_enter_call", "function_call", "call_function", "do_call_core", "trace_call_function",
    "object_vacall", "callmethod", "call_method", "call_unbound*", "call_attribute",
    "_Py_Call*_StackRef*", "_Py_Builtin*_StackRef*", "_PyCallMethodDescriptor*", "_PyStack_Unpack*",
    "type_call", "slot_*", "_Py_slot_*", "wrap_*func*", "wrap_init", "wrap_call", "wrap_next",
    "wrapper_call", "wrapperdescr_*call", "tp_new_wrapper", "partial_call", "context_run",
    "property_descr_[gs]et", "getset_[gs]et", "builtin___build_class__",
    /* The same, as Python names them */
    "type.__call__", "method*.__call__", "*_descriptor.__call__", "builtin_function_or_method.*",
    "functools.partial.__call__", "_contextvars.Context.run", "__build_class__", "__new__",
    "generator.__next__", "generator.send", "generator.throw", "coroutine.send", "coroutine.throw",
    "coroutine_wrapper.*", "async_generator_asend.*", "*.__[gs]et__",
    /* On the way to the collector */
    "_Py_RunGC", "*collect_with_callback", "collect_generations", "gc_collect_generations",
    /* Generators and coroutines */
    "gen_send*", "gen_iternext", "gen_throw", "_gen_throw", "PyGen_am_send", "_PyGen_Send",
    "PyIter_Send", "PyIter_Next*", "coro_wrapper_*", "async_gen_asend_*",
    /* Operators on their way to a type's slot */
    "PyNumber_*", "binary_op*", "binary_iop*", "ternary_op", "do_richcompare",
    "PyObject_RichCompare*", "PyObject_[GS]etItem", "*PyObject_*[GS]etAttr*", "_PyObject_GetMethod*",
    /* Starting a program or a thread */
    "Py_BytesMain", "Py_Main", "Py_RunMain", "pymain_*", "*PyRun_*", "pyrun_*", "run_mod",
    "run_eval_code_obj", "thread_run", "t_bootstrap", "pythread_wrapper",
};

static const char *const helpers[] = {
    /* Memory */
    "*PyObject_Malloc", "*PyObject_Free", "*PyObject_Realloc", "*PyMem_*", "pymalloc_*",
    "allocate_from_new_pool", "insert_to_*pool", "*mi_*", "*_dealloc", "*Dealloc*", "*_alloc",
    "*PyObject_New*", "*PyObject_Init*", "*PyObject_GC_*", "*PyType_*Alloc*", "_PyTrash_*",
    "*PyObject_Mi*", "address_in_range", "arena_map_*", "has_own_state", "new_reference",
    "_Py_NewReference", "*Py_*REF*", "_Py_*Ref*", "_PyTraceMalloc_*", "_PyReftracerTrack",
    /* Small numbers */
    "*PyLong_From[LSUDM]*", "*PyLong_As*", "_PyLong_New", "_PyLong_Add", "_PyLong_Subtract",
    "_PyLong_Multiply", "_PyLong_*Compact*", "_PyLong_IsSmallInt",
    "_PyLong_Set*", "_PyCompactLong_*", "long_add*", "long_sub*",
    "long_mul*", "long_mod*", "long_and", "long_or", "long_xor", "long_bitwise", "long_?shift*",
    "long_div", "long_richcompare", "long_compare", "long_normalize", "long_hash", "long_bool",
    "l_mod", "l_divmod", "fast_mod", "fast_floor_div", "x_add", "x_sub", "maybe_small_long",
    "get_small_int", "PyFloat_FromDouble", "PyFloat_AsDouble", "float_add", "float_sub",
    "float_mul", "float_div", "float_richcompare", "PyBool_FromLong", "PyIndex_Check",
    "int.__*__*", "float.__*__*",
    /* Names, attributes and iteration */
    "*lookdict*", "_Py_dict_lookup*", "unicodekeys_lookup_*", "_PyDict_LoadGlobal*",
    "*PyDict_[GS]etItem*", "insertdict", "_PyType_Lookup*", "PyType_IsSubtype", "PyObject_IsTrue",
    "PyObject_GetIter", "*rangeiter_next", "range_iter", "listiter_next", "tupleiter_next",
    "PyTuple_New", "_PyTuple_From*", "PyMethod_New", "PyCell_New", "_Py_Specialize_*",
    "*Py*State_G[eE][tT]", "get_*state", "*@plt", "Py_SIZE", "Py_SET_*", "Py_TYPE", "Py_IS_TYPE",
    "*PyStackRef_*", "_PyFreeList_*", "_Py_atomic_*", "_PyLong_ExactDealloc", "_Py_Is*",
    "_Py_TYPE", "_Py_RecursionLimit_*", "_Py_freelists_GET", "object.__*__*",
    "*range_iterator.__next__", "list_iterator.__next__", "tuple_iterator.__next__",
};
// clang-format on

/* Whether a function only carries a call across, between Python and the author's code. */
static bool is_binding_glue(const char *name)
{
    static const char *const patterns[] = {
        "pybind11::cpp_function::initialize*",
        "pybind11::cpp_function::cpp_function*",
        "pybind11::detail::argument_loader<*>::call*",
        "pybind11::detail::function_ref<*",
        "pybind11::detail::object_api<*>::operator()*",
        "pybind11::detail::*_collector<*>::call",
        "pybind11::cpp_function::call_impl*",
        "nanobind::detail::func_create*",
        "pyo3::impl_::trampoline::*",
        "__Pyx_Py*Call*",
        "__Pyx__Py*Call*",
        "__Pyx_CyFunction_*[Cc]all*",
    };
    return matches_any(name, patterns, COUNT_OF(patterns));
}

/* Whether Nuitka has compiled it from a function, generator or module, or uses it to call one. */
static bool is_nuitka_code(const char *name)
{
    static const char *const prefixes[] = {"modulecode_", "module_code_",  "Nuitka_",
                                           "_Nuitka_",    "CALL_FUNCTION", "CALL_METHOD_"};
    return starts_with_any(name, prefixes, COUNT_OF(prefixes)) ||
           ((starts_with(name, "impl_") || ends_with(name, "_context")) && strstr(name, "$$$"));
}

enum function_role python_role_of(const char *name, struct native_context context)
{
    /* Nuitka's functions are shown by their Python frames, where there are any. */
    bool is_glue =
        name && (is_binding_glue(name) || (context.has_interpreted_frames && is_nuitka_code(name)));
    if (!context.interpreter)
        return is_glue ? ROLE_GLUE : ROLE_ORDINARY;
    if (!name)
        return ROLE_ANONYMOUS;
    if (matches_any(name, plumbing, COUNT_OF(plumbing)) || is_glue)
        return ROLE_PLUMBING;
    return matches_any(name, helpers, COUNT_OF(helpers)) ? ROLE_HELPER : ROLE_BUILTIN;
}
