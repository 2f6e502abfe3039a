cdef double harmonic(long count) noexcept nogil:
    cdef double total = 0
    cdef long i
    for i in range(1, count):
        total += 1.0 / i
    return total


cdef class Series:
    def total(self, callback):
        callback()
        return harmonic(100_000_000)
