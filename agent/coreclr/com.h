/*
 * COM, as CoreCLR uses it: an object starts with a pointer to its table of functions, each of which
 * takes the object first. A function keeps its slot in every later version of the runtime.
 */
#pragma once

#include <stdint.h>

typedef int32_t com_result; /* negative for a failure */
typedef int32_t com_bool;

#define COM_OK 0

struct guid {
    uint32_t first;
    uint16_t second, third;
    uint8_t rest[8];
};

typedef void (*com_function)(void);

struct com_object {
    const com_function *functions;
};

enum {
    SLOT_QUERY_INTERFACE = 0,
    SLOT_ADD_REFERENCE = 1,
    SLOT_RELEASE = 2,
};

/* `types` is the function's list of parameters, without the object. True if it succeeds. */
#define COM_CALL(object, slot, types, ...)                                                         \
    (((com_result(*)(struct com_object *, COM_LIST types))(object)->functions[slot])(              \
         object, __VA_ARGS__) >= 0)
#define COM_LIST(...) __VA_ARGS__

static inline void com_release(struct com_object *object)
{
    ((uint32_t(*)(struct com_object *))object->functions[SLOT_RELEASE])(object);
}
