// A little of everything that debug information and unwind tables describe, without any header, so
// that it compiles for every architecture.
extern "C" int outside(int value, void *space);

namespace shapes
{
template <typename Number> struct box {
    Number side;

    Number area() const
    {
        return side * outside(static_cast<int>(side), nullptr);
    }
};
} // namespace shapes

__attribute__((noinline)) static int with_room(int size)
{
    return outside(size, __builtin_alloca(size)) + shapes::box<int>{size}.area();
}

int entry(int count)
{
    long sum = 0;
    for (int i = 0; i < count; i++)
        sum += __builtin_expect(i == 99, 0) ? with_room(i) : shapes::box<long>{i}.area();
    return static_cast<int>(sum);
}
