// Each function keeps 4 MiB and frees as much. It also calls the allocator's own interface.
#include <cstddef>
#include <dlfcn.h>
#include <new>

#define SCENE extern "C" __attribute__((noinline)) void

constexpr size_t LARGE = 4 << 20;

struct plain {
    char bytes[LARGE];
};

struct alignas(256) aligned {
    char bytes[LARGE];
};

template <typename T> static T *use(T *block)
{
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}

SCENE by_new()
{
    delete use(new plain);
    use(new plain);
}

SCENE by_array()
{
    delete[] use(new char[LARGE]);
    use(new char[LARGE]);
}

SCENE by_aligned()
{
    delete use(new aligned);
    use(new aligned);
}

SCENE by_nothrow()
{
    delete use(new (std::nothrow) plain);
    use(new (std::nothrow) plain);
}

SCENE by_own_interface(const char *allocating, const char *freeing)
{
    auto allocate = (void *(*)(size_t, int))dlsym(RTLD_DEFAULT, allocating);
    auto release = (void (*)(void *, int))dlsym(RTLD_DEFAULT, freeing);
    release(use(allocate(LARGE, 0)), 0);
    use(allocate(LARGE, 0));
}

int main(int count, char **words)
{
    // mimalloc, which is built as C, aborts instead.
    if (count != 3 || words[1][0] != 'm' || words[1][1] != 'i') {
        try {
            use(::operator new(size_t(1) << 60));
            return 1;
        } catch (const std::bad_alloc &) {
        }
    }
    by_new(), by_array(), by_aligned(), by_nothrow();
    by_own_interface(words[1], words[2]);
    // Programs tell which allocator they have by such names.
    return dlsym(RTLD_DEFAULT, "mallocx") && dlsym(RTLD_DEFAULT, "mi_malloc");
}
