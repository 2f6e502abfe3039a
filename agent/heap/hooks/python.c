#include "heap/hooks/python.h"

#include "heap/base/interpreter.h"
#include "heap/hooks/sampling.h"

/* PyMemAllocatorDomain */
enum {
    RAW,
    MEMORY,
    OBJECT,
    DOMAINS
};

enum {
    SAMPLES_PER_CHECK = 128,
    PYMALLOC_SIZE_MAX = 512,
};

static struct python_allocator wrapped[DOMAINS];
static struct python_arena_allocator wrapped_arenas;
/* Up to this size the wrapped allocator calls no hook but that of arenas, so ours can end in a
 * jump. */
static size_t plain_sizes[DOMAINS];

static void *allocate_arena(void *context, size_t size)
{
    return NESTED(wrapped_arenas.allocate(context, size));
}

static __attribute__((noinline)) void *malloc_in_full(void *context, size_t size, int domain)
{
    return allocated(NESTED(wrapped[domain].malloc(context, size)), size);
}

static __attribute__((noinline)) void bury_and_free(void *context, void *block, int domain)
{
    bury_block(block);
    wrapped[domain].free(context, block);
}

/*
 * A wrapper keeps the context of what it wraps. So a thread without the GIL is safe with any mix of
 * the old fields and the new.
 */
#define DEFINE_WRAPPER(domain)                                                                     \
    static void *malloc_##domain(void *context, size_t size)                                       \
    {                                                                                              \
        return size - 1 < plain_sizes[domain] && countdown_passes(size)                            \
                   ? wrapped[domain].malloc(context, size)                                         \
                   : malloc_in_full(context, size, domain);                                        \
    }                                                                                              \
    static void *calloc_##domain(void *context, size_t count, size_t size)                         \
    {                                                                                              \
        return allocated(NESTED(wrapped[domain].calloc(context, count, size)),                     \
                         product_of(count, size));                                                 \
    }                                                                                              \
    static void *realloc_##domain(void *context, void *block, size_t size)                         \
    {                                                                                              \
        return RESIZED(block, size, false, wrapped[domain].realloc(context, block, size));         \
    }                                                                                              \
    static void free_##domain(void *context, void *block)                                          \
    {                                                                                              \
        if (block_may_be_sampled(block))                                                           \
            bury_and_free(context, block, domain);                                                 \
        else                                                                                       \
            wrapped[domain].free(context, block);                                                  \
    }

DEFINE_WRAPPER(RAW)
DEFINE_WRAPPER(MEMORY)
DEFINE_WRAPPER(OBJECT)

static const struct python_allocator wrappers[DOMAINS] = {
    {NULL, malloc_RAW, calloc_RAW, realloc_RAW, free_RAW},
    {NULL, malloc_MEMORY, calloc_MEMORY, realloc_MEMORY, free_MEMORY},
    {NULL, malloc_OBJECT, calloc_OBJECT, realloc_OBJECT, free_OBJECT},
};

/* Its wrappers, for debugging and for tracemalloc, have a context. */
static bool is_interpreters_own(const struct interpreter *interpreter,
                                struct python_allocator allocator)
{
    uintptr_t code = (uintptr_t)allocator.malloc;
    return !allocator.context && code >= interpreter->start && code < interpreter->end;
}

/*
 * Another tool may wrap ours, and must not be wrapped in turn. But ours is gone if what it wrapped
 * is back, or one of the interpreter's own is, as after tracemalloc.stop() or a second start.
 */
static bool is_gone(const struct interpreter *interpreter, struct python_allocator now, int domain)
{
    return now.malloc == wrapped[domain].malloc || is_interpreters_own(interpreter, now);
}

static void wrap(struct heap_memory *memory, const struct interpreter *interpreter, int domain)
{
    struct python_allocator now;
    interpreter->get_allocator(domain, &now);
    bool was_wrapped = wrapped[domain].malloc;
    if (now.malloc == wrappers[domain].malloc ||
        (was_wrapped && !is_gone(interpreter, now, domain)))
        return;
    /* The raw domain is left out: the interpreter swaps it for a moment, and it ends in free(). */
    if (was_wrapped && domain == OBJECT)
        memory->unwrappings++;
    plain_sizes[domain] = 0;
    wrapped[domain] = now;
    struct python_allocator wrapper = wrappers[domain];
    wrapper.context = now.context;
    interpreter->set_allocator(domain, &wrapper);
}

/* Only pymalloc serves both of the upper domains, and not the raw one, by one function. */
static void wrap_arenas(const struct interpreter *interpreter)
{
    struct python_arena_allocator now;
    interpreter->get_arena_allocator(&now);
    if (!wrapped_arenas.allocate || now.allocate == wrapped_arenas.allocate) {
        wrapped_arenas = now;
        now.allocate = allocate_arena;
        interpreter->set_arena_allocator(&now);
    }
    if (is_interpreters_own(interpreter, wrapped[OBJECT]) &&
        wrapped[OBJECT].malloc == wrapped[MEMORY].malloc &&
        wrapped[OBJECT].malloc != wrapped[RAW].malloc)
        plain_sizes[MEMORY] = plain_sizes[OBJECT] = PYMALLOC_SIZE_MAX;
}

void python_keep_wrapped(struct heap_memory *memory)
{
    static atomic_flag is_checking = ATOMIC_FLAG_INIT;
    static _Atomic unsigned samples;
    const struct interpreter *interpreter = interpreter_find(memory);
    if (!interpreter || interpreter->is_finalizing())
        return;
    /* With a context, what we have wrapped is itself a wrapper, which may leave at any time. */
    bool is_due = samples++ % SAMPLES_PER_CHECK == 0 || wrapped[OBJECT].context;
    if (!is_due || atomic_flag_test_and_set(&is_checking))
        return;
    for (int domain = 0; domain < DOMAINS; domain++)
        wrap(memory, interpreter, domain);
    wrap_arenas(interpreter);
    atomic_flag_clear(&is_checking);
}
