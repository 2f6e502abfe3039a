#include "calls/python/api.h"

#include <dlfcn.h>
#include <stdlib.h>

enum {
    MINOR_VERSION_MIN = 8
};

struct python_api python;

static const struct {
    void *place;
    const char *name, *newer_name;
} symbols[] = {
    {&python.none, "_Py_NoneStruct", NULL},
    {&python.is_initialized, "Py_IsInitialized", NULL},
    {&python.add_audit_hook, "PySys_AddAuditHook", NULL},
    {&python.at_exit, "Py_AtExit", NULL},
    {&python.main_interpreter, "PyInterpreterState_Main", NULL},
    {&python.newest_interpreter, "PyInterpreterState_Head", NULL},
    {&python.running_thread, "_PyThreadState_UncheckedGet", "PyThreadState_GetUnchecked"},
    {&python.running_frame, "PyEval_GetFrame", NULL},
    {&python.take_lock, "PyGILState_Ensure", NULL},
    {&python.give_back_lock, "PyGILState_Release", NULL},
    {&python.line_at, "PyCode_Addr2Line", NULL},
    {&python.retain, "Py_IncRef", NULL},
    {&python.release, "Py_DecRef", NULL},
    {&python.fetch_error, "PyErr_Fetch", NULL},
    {&python.restore_error, "PyErr_Restore", NULL},
    {&python.clear_error, "PyErr_Clear", NULL},
    {&python.attribute, "PyObject_GetAttrString", NULL},
    {&python.call_method, "PyObject_CallMethod", NULL},
    {&python.encode, "PyUnicode_AsEncodedString", NULL},
    {&python.bytes_of, "PyBytes_AsString", NULL},
    {&python.size_of_bytes, "PyBytes_Size", NULL},
    {&python.number_of, "PyLong_AsLong", NULL},
    {&python.new_dictionary, "PyDict_New", NULL},
    {&python.new_function, "PyCFunction_NewEx", NULL},
    {&python.compile, "Py_CompileString", NULL},
    {&python.run_text, "PyRun_StringFlags", NULL},
    {&python.system_object, "PySys_GetObject", NULL},
    {&python.request_extra, "_PyEval_RequestCodeExtraIndex",
     "PyUnstable_Eval_RequestCodeExtraIndex"},
    {&python.get_extra, "_PyCode_GetExtra", "PyUnstable_Code_GetExtra"},
    {&python.set_extra, "_PyCode_SetExtra", "PyUnstable_Code_SetExtra"},
};

static bool find_symbols(void)
{
    for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
        void *found = symbols[i].newer_name ? dlsym(RTLD_DEFAULT, symbols[i].newer_name) : NULL;
        if (!found && !(found = dlsym(RTLD_DEFAULT, symbols[i].name)))
            return false;
        *(void **)symbols[i].place = found;
    }
    return true;
}

bool python_find_api(void)
{
    const char *(*version)(void) = dlsym(RTLD_DEFAULT, "Py_GetVersion");
    if (!version)
        return false;
    const char *text = version();
    python.minor_version = text[0] == '3' && text[1] == '.' ? (int)strtol(text + 2, NULL, 10) : 0;
    bool is_usable = python.minor_version >= MINOR_VERSION_MIN && find_symbols();
    if (!is_usable)
        stackwell_calls_state_fact(CALLS_PYTHON_REFUSED);
    return is_usable;
}

uint32_t python_number_of(object *owner, const char *name)
{
    object *number = python.attribute(owner, name);
    long value = number ? python.number_of(number) : 0;
    python.release(number);
    python.clear_error();
    return (uint32_t)value;
}
