/* An extension that is called by Python, and calls it back, also from a thread of its own. */
#include <Python.h>
#include <pthread.h>

static volatile long sink;

__attribute__((noinline)) static void step(void)
{
    sink++;
}

static PyObject *work(PyObject *module, PyObject *count)
{
    (void)module;
    for (long i = PyLong_AsLong(count); i > 0; i--)
        step();
    Py_RETURN_NONE;
}

static PyObject *call_back(PyObject *module, PyObject *function)
{
    (void)module;
    PyObject *result = PyObject_CallObject(function, NULL);
    step();
    return result;
}

static void *own_thread(void *function)
{
    PyGILState_STATE state = PyGILState_Ensure();
    Py_DecRef(PyObject_CallObject(function, NULL));
    PyGILState_Release(state);
    return NULL;
}

static PyObject *call_in_thread(PyObject *module, PyObject *function)
{
    (void)module;
    pthread_t thread;
    PyThreadState *saved = PyEval_SaveThread();
    pthread_create(&thread, NULL, own_thread, function);
    pthread_join(thread, NULL);
    PyEval_RestoreThread(saved);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"work", work, METH_O, NULL},
                                {"call_back", call_back, METH_O, NULL},
                                {"call_in_thread", call_in_thread, METH_O, NULL},
                                {0}};

static PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "myext", .m_methods = methods,
                                 .m_slots = slots};

PyMODINIT_FUNC PyInit_myext(void);
PyMODINIT_FUNC PyInit_myext(void)
{
    return PyModuleDef_Init(&definition);
}
