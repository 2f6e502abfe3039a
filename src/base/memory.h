/*
 * Allocation that cannot fail, and release by scope.
 *
 * Running out of memory ends the program with a message. So a size that comes from outside must
 * be checked against a limit, or against the bytes that are really there, before it gets here.
 */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_index, first_argument)                                                  \
    __attribute__((format(printf, format_index, first_argument)))

/* Calls `function(&variable)` when the variable leaves its scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_indirect)
#define AUTO_CLOSE CLEANUP(close_indirect)

/* Moves ownership out of a pointer variable, which is left NULL. */
#define TAKE(variable)                                                                             \
    ({                                                                                             \
        __auto_type taken_ = (variable);                                                           \
        (variable) = NULL;                                                                         \
        taken_;                                                                                    \
    })

/* Zeroed memory for `count` items. Never NULL, even for none. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *reallocate(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
void *copy_bytes(const void *bytes, size_t size) __attribute__((returns_nonnull));
char *copy_string(const char *text) __attribute__((returns_nonnull));
char *format_string(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));
char *format_string_list(const char *format, va_list arguments) PRINTF_LIKE(1, 0)
    __attribute__((returns_nonnull));

/* A line to add to that message, such as where the work so far is. It is copied.
 * Set it to "" before a normal exit. */
void set_out_of_memory_note(const char *line);

void free_indirect(void *pointer_variable);
/* Closes the descriptor unless it is negative, keeps errno, and leaves -1. */
void close_indirect(int *descriptor);

/* Moves ownership out of a descriptor variable, which is left -1. */
static inline int take_descriptor(int *descriptor)
{
    int taken = *descriptor;
    *descriptor = -1;
    return taken;
}

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* -1, 0 or 1, for qsort. */
static inline int compare_u64(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}
