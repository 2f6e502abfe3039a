/* A Python extension that reads the clock in a loop, and returns the gaps in its running. */
#include <Python.h>

#include <time.h>

enum {
    /* One turn of the loop takes some tens of nanoseconds, and an interrupt far more. */
    GAP_MIN = 1500
};

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static PyObject *measure(__attribute__((unused)) PyObject *module, PyObject *seconds)
{
    PyObject *gaps = PyList_New(0);
    long long before = now();
    for (long long end = before + (long long)(PyFloat_AsDouble(seconds) * 1e9); before < end;) {
        long long after = now();
        if (after - before >= GAP_MIN) {
            PyObject *gap = PyLong_FromLongLong(after - before);
            PyList_Append(gaps, gap);
            Py_DECREF(gap);
            after = now();
        }
        before = after;
    }
    return gaps;
}

static PyMethodDef methods[] = {{"measure", measure, METH_O, NULL}, {NULL, NULL, 0, NULL}};
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "gaps", .m_size = -1,
                                        .m_methods = methods};

PyMODINIT_FUNC PyInit_gaps(void)
{
    return PyModule_Create(&definition);
}
