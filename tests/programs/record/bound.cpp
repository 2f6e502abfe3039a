// A pybind11 extension.
#include <pybind11/pybind11.h>

#include "burn.h"

namespace geometry
{
struct mesh {
    template <typename Number> KEEP void refine(const pybind11::function &callback)
    {
        callback();
        burn(Number(0.2));
    }
};
} // namespace geometry

PYBIND11_MODULE(bound, module)
{
    pybind11::class_<geometry::mesh>(module, "Mesh")
        .def(pybind11::init<>())
        .def("refine", &geometry::mesh::refine<double>);
}
