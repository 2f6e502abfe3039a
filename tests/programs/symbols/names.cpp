// Each kind of C++ function, both inlined and out of line.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

#define BOTH __attribute__((always_inline, used)) inline

static volatile int sink;

namespace shapes
{
template <typename Number> struct box {
    BOTH Number area(Number side) const
    {
        return side * sink;
    }
};

BOTH static int file_local(int value)
{
    return value * sink + 1;
}

namespace
{
struct hidden {
    BOTH static int method(int value)
    {
        return value * sink + 2;
    }
};
} // namespace

extern "C" BOTH int plain_c(int value)
{
    return value * sink + 3;
}

__attribute__((noinline)) std::string tagged(int value)
{
    std::map<int, std::string> words{{value, "word"}};
    std::vector<int> numbers(value, +sink);
    std::sort(numbers.begin(), numbers.end(), [](int a, int b) { return a > b; });
    return words[numbers[0]];
}
} // namespace shapes

int main(int count, char ** /*arguments*/)
{
    auto twice = [](int value) __attribute__((always_inline, used))
    {
        return value * sink + 4;
    };
    return shapes::box<int>().area(count) + shapes::file_local(count) +
           shapes::hidden::method(count) + shapes::plain_c(count) + twice(count) +
           static_cast<int>(shapes::tagged(count).size());
}
