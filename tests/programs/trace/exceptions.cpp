// 100 exceptions pass through 5 frames each, with a destructor on the way.
#include <cstdio>
#include <stdexcept>

#ifdef KEEP_CALLS
#define CALLED __attribute__((noinline))
#else
#define CALLED
#endif

static volatile int sink;

__attribute__((noinline)) void cleaned()
{
    sink = sink + 1;
}

struct guard {
    __attribute__((noinline)) ~guard()
    {
        cleaned();
        sink = sink + 1;
    }
};

CALLED void thrower(int depth)
{
    if (depth)
        thrower(depth - 1);
    else if (sink >= 0)
        throw std::runtime_error("thrown");
    sink = sink + 1;
}

CALLED void guarded()
{
    guard held;
    thrower(3);
}

__attribute__((noinline)) void recover()
{
    volatile char large[600];
    large[sink & 1] = 1;
    sink = sink + large[sink & 1];
}

__attribute__((noinline)) void catcher()
{
    for (int i = 0; i < 100; i++) {
        try {
            guarded();
        } catch (const std::exception &) {
            recover();
        }
    }
}

int main()
{
    catcher();
    std::puts("done");
}
