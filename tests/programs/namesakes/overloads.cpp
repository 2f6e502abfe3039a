// Each kind of C++ namesake, and functions that only look like two.
#include "spin.h"

APART void store(int)
{
    SPIN(3);
}

APART void store(const char *)
{
    SPIN(1);
    store(1);
    asm volatile("");
}

struct box {
    APART void get()
    {
        SPIN(1);
    }
    APART void get() const
    {
        SPIN(2);
    }
};

static APART void hidden(int)
{
    SPIN(1);
}

static APART void hidden(double)
{
    SPIN(2);
}

template <class Step> static APART void apply(Step step, int units)
{
    SPIN(units);
    step();
}

inline void everywhere(int units)
{
    SPIN(units);
}

void (*volatile out_of_line)(int) = everywhere;

int main()
{
    store("x");
    box item;
    item.get();
    static_cast<const box &>(item).get();
    hidden(1);
    hidden(1.0);
    // clang-format off
    apply([]() APART { SPIN(1); }, 1); apply([]() APART { SPIN(2); }, 2);
    // clang-format on
    everywhere(1);
    out_of_line(1);
}
