/*
 * The functions that only some allocators have: C23's sized free(), the own interfaces of jemalloc,
 * tcmalloc and mimalloc, and their C++ operators. None takes more than four words, and a hook
 * passes on all four.
 */
#include "heap/hooks/allocator.h"
#include "heap/hooks/sampling.h"

#if SIZE_MAX > UINT32_MAX
#define SIZE_T "m"
#else
#define SIZE_T "j"
#endif
#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

typedef void *function(size_t a, size_t b, size_t c, size_t d);

// clang-format off
/* Each row has a name for C, the symbol, and where it matters the size that is asked for. */
#define ALLOCATING(X)                                                                              \
    X(mallocx, "mallocx", a)                                                                       \
    X(tc_malloc, "tc_malloc", a)                                                                   \
    X(tc_calloc, "tc_calloc", product_of(a, b))                                                    \
    X(tc_memalign, "tc_memalign", b)                                                               \
    X(mi_malloc, "mi_malloc", a)                                                                   \
    X(mi_zalloc, "mi_zalloc", a)                                                                   \
    X(mi_calloc, "mi_calloc", product_of(a, b))                                                    \
    X(mi_mallocn, "mi_mallocn", product_of(a, b))                                                  \
    X(mi_malloc_small, "mi_malloc_small", a)                                                       \
    X(mi_malloc_aligned, "mi_malloc_aligned", a)                                                   \
    X(mi_zalloc_aligned, "mi_zalloc_aligned", a)

#define RESIZING(X)                                                                                \
    X(rallocx, "rallocx", b)                                                                       \
    X(tc_realloc, "tc_realloc", b)                                                                 \
    X(mi_realloc, "mi_realloc", b)                                                                 \
    X(mi_reallocn, "mi_reallocn", product_of(b, c))                                                \
    X(mi_rezalloc, "mi_rezalloc", b)                                                               \
    X(mi_recalloc, "mi_recalloc", product_of(b, c))                                                \
    X(mi_realloc_aligned, "mi_realloc_aligned", b)                                                 \
    X(mi_rezalloc_aligned, "mi_rezalloc_aligned", b)

#define FREEING(X)                                                                                 \
    X(free_sized, "free_sized", 0)                                                                 \
    X(free_aligned_sized, "free_aligned_sized", 0)                                                 \
    X(cfree, "cfree", 0)                                                                           \
    X(dallocx, "dallocx", 0)                                                                       \
    X(sdallocx, "sdallocx", 0)                                                                     \
    X(tc_free, "tc_free", 0)                                                                       \
    X(tc_free_sized, "tc_free_sized", 0)                                                           \
    X(mi_free, "mi_free", 0)                                                                       \
    X(mi_free_size, "mi_free_size", 0)                                                             \
    X(mi_free_aligned, "mi_free_aligned", 0)                                                       \
    X(mi_free_size_aligned, "mi_free_size_aligned", 0)                                             \
    DELETES(X, object, "_ZdlPv")                                                                   \
    DELETES(X, array, "_ZdaPv")

#define DELETES(X, kind, symbol)                                                                   \
    X(delete_##kind, symbol, 0)                                                                    \
    X(delete_##kind##_sized, symbol SIZE_T, 0)                                                     \
    X(delete_##kind##_nothrow, symbol NOTHROW, 0)                                                  \
    X(delete_##kind##_aligned, symbol ALIGNED, 0)                                                  \
    X(delete_##kind##_sized_aligned, symbol SIZE_T ALIGNED, 0)                                     \
    X(delete_##kind##_aligned_nothrow, symbol ALIGNED NOTHROW, 0)

#define NEWS(X, kind, symbol)                                                                      \
    X(new_##kind, symbol, a)                                                                       \
    X(new_##kind##_nothrow, symbol NOTHROW, a)                                                     \
    X(new_##kind##_aligned, symbol ALIGNED, a)                                                     \
    X(new_##kind##_aligned_nothrow, symbol ALIGNED NOTHROW, a)

#define THROWING(X) NEWS(X, object, "_Znw" SIZE_T) NEWS(X, array, "_Zna" SIZE_T)
// clang-format on

#define HEAD(name)                                                                                 \
    static function *real_##name;                                                                  \
    static void *own_##name(size_t a, size_t b, size_t c, size_t d)

#define DEFINE_ALLOCATING(name, symbol, size)                                                      \
    HEAD(name)                                                                                     \
    {                                                                                              \
        return allocated(NESTED(real_##name(a, b, c, d)), size);                                   \
    }

#define DEFINE_RESIZING(name, symbol, size)                                                        \
    HEAD(name)                                                                                     \
    {                                                                                              \
        return RESIZED((void *)a, size, true, real_##name(a, b, c, d));                            \
    }

#define DEFINE_FREEING(name, symbol, size)                                                         \
    HEAD(name)                                                                                     \
    {                                                                                              \
        before_free((void *)a);                                                                    \
        return real_##name(a, b, c, d);                                                            \
    }

/* An exception would skip the end of NESTED(). These are hooked only if they call no other hook. */
#define DEFINE_THROWING(name, symbol, size)                                                        \
    HEAD(name)                                                                                     \
    {                                                                                              \
        if (countdown_passes(size))                                                                \
            return real_##name(a, b, c, d);                                                        \
        void *block = real_##name(a, b, c, d);                                                     \
        sample_block(block, size);                                                                 \
        return block;                                                                              \
    }

ALLOCATING(DEFINE_ALLOCATING)
RESIZING(DEFINE_RESIZING)
FREEING(DEFINE_FREEING)
THROWING(DEFINE_THROWING)

#define ROW(name, symbol, size) {symbol, own_##name, (void **)&real_##name},

const struct hook extension_hooks[] = {FREEING(ROW) RESIZING(ROW) ALLOCATING(ROW){0}};
const struct hook operator_new_hooks[] = {THROWING(ROW){0}};
