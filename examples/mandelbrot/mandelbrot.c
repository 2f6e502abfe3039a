/*
 * A CPython extension that draws the Mandelbrot set into a PPM file:
 *
 *     mandelbrot.render(path, width, height, (left, top, right, bottom), iterations, shade)
 *
 * `shade(escape_time)` gives a pixel's (red, green, blue). So a profile of it has Python calling
 * C, C calling Python, inlined functions, the maths library and the kernel.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <fcntl.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

/* Keeps a function a real call, so that the profile shows both kinds of frame. */
#define NOT_INLINED __attribute__((noinline))

struct point {
    double x, y;
};

struct picture {
    int width, height, iterations;
    struct point top_left, bottom_right;
    PyObject *shade;
};

static inline double squared_length(struct point z)
{
    return z.x * z.x + z.y * z.y;
}

static inline struct point step(struct point z, struct point c)
{
    return (struct point){z.x * z.x - z.y * z.y + c.x, 2 * z.x * z.y + c.y};
}

/* The number of steps until the orbit of `c` escapes, smoothed. -1 if it never does. */
static inline double escape_time(struct point c, int iterations)
{
    struct point z = c;
    for (int i = 0; i < iterations; i++) {
        if (squared_length(z) > 256)
            return fmax(0, i + 2 - log2(log(squared_length(z))));
        z = step(z, c);
    }
    return -1;
}

static NOT_INLINED void compute_row(const struct picture *picture, int row, double *times)
{
    struct point from = picture->top_left, to = picture->bottom_right;
    double y = from.y + (to.y - from.y) * row / picture->height;
    for (int column = 0; column < picture->width; column++) {
        double x = from.x + (to.x - from.x) * column / picture->width;
        times[column] = escape_time((struct point){x, y}, picture->iterations);
    }
}

/* The functions below that return false have set a Python exception. */

static NOT_INLINED bool shade_pixel(PyObject *shade, double time, unsigned char pixel[3])
{
    PyObject *color = PyObject_CallFunction(shade, "d", time);
    bool parsed = color && PyArg_Parse(color, "(bbb)", &pixel[0], &pixel[1], &pixel[2]);
    Py_XDECREF(color);
    return parsed;
}

/* One system call for each pixel: the kind of mistake that a profile brings to light. */
static NOT_INLINED bool write_pixel(int file, const unsigned char pixel[3])
{
    for (ssize_t done = 0, written; done < 3; done += written) {
        written = write(file, pixel + done, 3 - done);
        if (written < 0) {
            PyErr_SetFromErrno(PyExc_OSError);
            return false;
        }
    }
    return true;
}

static NOT_INLINED bool draw_row(const struct picture *picture, const double *times, int file)
{
    for (int column = 0; column < picture->width; column++) {
        unsigned char pixel[3] = {0};
        if (times[column] >= 0 && !shade_pixel(picture->shade, times[column], pixel))
            return false;
        if (!write_pixel(file, pixel))
            return false;
    }
    return true;
}

static bool draw(const struct picture *picture, int file)
{
    if (dprintf(file, "P6\n%d %d\n255\n", picture->width, picture->height) < 0) {
        PyErr_SetFromErrno(PyExc_OSError);
        return false;
    }
    double *times = PyMem_Calloc(picture->width, sizeof *times);
    if (!times) {
        PyErr_NoMemory();
        return false;
    }
    bool drawn = true;
    for (int row = 0; drawn && row < picture->height; row++) {
        compute_row(picture, row, times);
        drawn = draw_row(picture, times, file) && PyErr_CheckSignals() == 0;
    }
    PyMem_Free(times);
    return drawn;
}

static PyObject *render(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *path;
    struct picture picture;
    if (!PyArg_ParseTuple(arguments, "sii(dddd)iO:render", &path, &picture.width, &picture.height,
                          &picture.top_left.x, &picture.top_left.y, &picture.bottom_right.x,
                          &picture.bottom_right.y, &picture.iterations, &picture.shade))
        return NULL;
    if (picture.width <= 0 || picture.height <= 0)
        return PyErr_Format(PyExc_ValueError, "width and height must be positive");

    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0)
        return PyErr_SetFromErrnoWithFilename(PyExc_OSError, path);
    bool drawn = draw(&picture, file);
    if (close(file) < 0 && drawn)
        return PyErr_SetFromErrnoWithFilename(PyExc_OSError, path);
    if (!drawn)
        return NULL;
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"render", render, METH_VARARGS, "Draws a part of the Mandelbrot set into a PPM file."},
    {0},
};

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "mandelbrot",
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit_mandelbrot(void)
{
    return PyModule_Create(&definition);
}
