/* A Python extension whose functions take as long as they are told to. */
#include <Python.h>

#include "burn.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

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

/* Maps a page of code. Where the file's data would be, there are pointers to something else. */
static PyObject *map_before_table(__attribute__((unused)) PyObject *module, PyObject *place)
{
    static char filler[1 << 16];
    const size_t size = 32 << 20;
    int file;
    long offset;
    if (!PyArg_ParseTuple(place, "il", &file, &offset))
        return NULL;
    char **table = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (table == MAP_FAILED)
        return PyErr_SetFromErrno(PyExc_OSError);
    memset(filler, 1, sizeof filler);
    for (size_t i = 0; i < size / sizeof *table; i++)
        table[i] = filler;
    if (mmap(table, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, file, offset) != table)
        return PyErr_SetFromErrno(PyExc_OSError);
    return PyLong_FromVoidPtr(table);
}

static PyMethodDef methods[] = {
    {"compute", compute, METH_O, NULL},
    {"read_zeros", read_zeros, METH_O, NULL},
    {"call", call, METH_O, NULL},
    {"call_in_thread", call_in_thread, METH_O, NULL},
    {"run_in_subinterpreter", run_in_subinterpreter, METH_O, NULL},
    {"map_before_table", map_before_table, METH_O, NULL},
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
