// For each word on standard input, throws through two calls in three, and prints the result.
#include <iostream>
#include <stdexcept>
#include <string>

namespace shop
{

long released;

struct guard {
    ~guard()
    {
        released++;
    }
};

__attribute__((noinline)) long check(long number)
{
    if (number % 3)
        throw std::runtime_error("no");
    return number;
}

__attribute__((noinline)) long buy(long number)
{
    const guard releaser;
    return check(number) + 1;
}

__attribute__((noinline)) long serve(long number)
{
    try {
        return buy(number) + 1;
    } catch (const std::exception &) {
        return check(0) - 1;
    }
}

} // namespace shop

int main() // NOLINT(bugprone-exception-escape): serve() catches them
{
    for (std::string word; std::cin >> word;) {
        long sum = shop::released = 0;
        for (long i = 0; i < 300; i++)
            sum += shop::serve(i);
        std::cout << word << ' ' << sum + shop::released << '\n' << std::flush;
    }
}
