ctypedef fused real:
    float
    double


cdef real harmonic(real total, long count) noexcept:
    cdef long i
    for i in range(1, count):
        total += 1 / <real>i
    return total


def terms():
    for start in range(10):
        yield harmonic(<double>start, 20_000_000)


cdef class Sums:
    def run(self):
        return sum(terms()) + 1
