/* A Python extension whose functions take as long as they are told to. */
#include <Python.h>

#include "burn.h"

#include <fcntl.h>
#include <pthread.h>

static inline __attribute__((always_inline)) void inlined_step(double seconds)
{
    burn(seconds);
}

static KEEP PyObject *compute(__attribute__((unused)) PyObject *module, PyObject *seconds)
{
    inlined_step(PyFloat_AsDouble(seconds));
    Py_RETURN_NONE;
}

static KEEP PyObject *read_zeros(__attribute__((unused)) PyObject *module, PyObject *seconds)
{
    static char block[1 << 20];
    int zeros = open("/dev/zero", O_RDONLY);
    for (double end = thread_seconds() + PyFloat_AsDouble(seconds); thread_seconds() < end;)
        if (read(zeros, block, sizeof block) < 0)
            break;
    close(zeros);
    Py_RETURN_NONE;
}

static KEEP PyObject *call(__attribute__((unused)) PyObject *module, PyObject *function)
{
    return PyObject_CallObject(function, NULL);
}

static KEEP void *native_thread(void *function)
{
    burn(0.1);
    PyGILState_STATE state = PyGILState_Ensure();
    Py_XDECREF(PyObject_CallObject(function, NULL));
    PyGILState_Release(state);
    return NULL;
}

static KEEP PyObject *call_in_thread(__attribute__((unused)) PyObject *module, PyObject *function)
{
    pthread_t thread;
    PyThreadState *state = PyEval_SaveThread();
    pthread_create(&thread, NULL, native_thread, function);
    pthread_join(thread, NULL);
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static KEEP PyObject *run_in_subinterpreter(__attribute__((unused)) PyObject *module,
                                            PyObject *source)
{
    const char *text = PyUnicode_AsUTF8(source);
    PyThreadState *outer = PyThreadState_Get();
    PyThreadState *inner = Py_NewInterpreter();
    PyRun_SimpleString(text);
    Py_EndInterpreter(inner);
    PyThreadState_Swap(outer);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"compute", compute, METH_O, NULL},
    {"read_zeros", read_zeros, METH_O, NULL},
    {"call", call, METH_O, NULL},
    {"call_in_thread", call_in_thread, METH_O, NULL},
    {"run_in_subinterpreter", run_in_subinterpreter, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "workload", .m_size = -1,
                                        .m_methods = methods};

PyMODINIT_FUNC PyInit_workload(void)
{
    PyObject *module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
    PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    return module;
}
