/* A program with Python inside, which it starts twice. */
#include <Python.h>

#include "burn.h"

static const char script[] = "import time\n"
                             "def scripted():\n"
                             "    end = time.thread_time() + 0.15\n"
                             "    while time.thread_time() < end: sum(range(1000))\n"
                             "scripted()\n";

static KEEP void run_script(void)
{
    Py_Initialize();
    PyRun_SimpleString(script);
    Py_Finalize();
}

static KEEP void run_again(void)
{
    run_script();
}

KEEP int main(void)
{
    run_script();
    run_again();
    /* Naming the type gives a program that is not position-independent its own copy of it. */
    return PyCode_Type.tp_basicsize == 0;
}
