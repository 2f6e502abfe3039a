/* Where a Python type keeps the C functions behind its special methods. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Positions in a PyTypeObject, in words from tp_name. They are the same in every version. */
enum type_field {
    TYPE_ITSELF = 0,
    TYPE_BASIC_SIZE = 1,
    TYPE_ITEM_SIZE = 2,
    TYPE_NUMBER = 9,
    TYPE_SEQUENCE = 10,
    TYPE_MAPPING = 11,
    TYPE_METHODS = 26,
    TYPE_GETTERS = 28,
    TYPE_BASES = 39, /* it and the next four are filled in when the program runs */
};

/* Numbers in a PyType_Slot. */
enum {
    SLOT_METHODS = 64,
    SLOT_GETTERS = 73,
    SLOT_NUMBER_MAX = 255,
};

struct python_slot {
    const char *name; /* "" for calling the type */
    uint8_t table;    /* the enum type_field that points to the structure that has it */
    uint8_t position; /* in that, in words */
    uint8_t number;
};

/* It leaves out the slots of attribute look-up and memory management, which are no one's calls. */
// clang-format off
static const struct python_slot python_slots[] = {
    {"__repr__", TYPE_ITSELF, 8, 66}, {"__hash__", TYPE_ITSELF, 12, 59},
    {"__call__", TYPE_ITSELF, 13, 50}, {"__str__", TYPE_ITSELF, 14, 70},
    {"__richcmp__", TYPE_ITSELF, 22, 67}, {"__next__", TYPE_ITSELF, 25, 63},
    {"__get__", TYPE_ITSELF, 31, 54}, {"__set__", TYPE_ITSELF, 32, 55},
    {"__init__", TYPE_ITSELF, 34, 60}, {"__new__", TYPE_ITSELF, 36, 65}, {"", TYPE_ITSELF, 47, 82},

    {"__add__", TYPE_NUMBER, 0, 7}, {"__sub__", TYPE_NUMBER, 1, 36}, {"__mul__", TYPE_NUMBER, 2, 29},
    {"__mod__", TYPE_NUMBER, 3, 34}, {"__divmod__", TYPE_NUMBER, 4, 10},
    {"__pow__", TYPE_NUMBER, 5, 33}, {"__neg__", TYPE_NUMBER, 6, 30}, {"__abs__", TYPE_NUMBER, 8, 6},
    {"__invert__", TYPE_NUMBER, 10, 27}, {"__lshift__", TYPE_NUMBER, 11, 28},
    {"__rshift__", TYPE_NUMBER, 12, 35}, {"__and__", TYPE_NUMBER, 13, 8},
    {"__xor__", TYPE_NUMBER, 14, 38}, {"__or__", TYPE_NUMBER, 15, 31},
    {"__iadd__", TYPE_NUMBER, 19, 14}, {"__isub__", TYPE_NUMBER, 20, 23},
    {"__imul__", TYPE_NUMBER, 21, 18}, {"__iand__", TYPE_NUMBER, 26, 15},
    {"__ixor__", TYPE_NUMBER, 27, 25}, {"__ior__", TYPE_NUMBER, 28, 19},
    {"__floordiv__", TYPE_NUMBER, 29, 12}, {"__truediv__", TYPE_NUMBER, 30, 37},
    {"__itruediv__", TYPE_NUMBER, 32, 24}, {"__matmul__", TYPE_NUMBER, 34, 75},

    {"__add__", TYPE_SEQUENCE, 1, 40}, {"__mul__", TYPE_SEQUENCE, 2, 46},
    {"__getitem__", TYPE_SEQUENCE, 3, 44}, {"__setitem__", TYPE_SEQUENCE, 5, 39},
    {"__contains__", TYPE_SEQUENCE, 7, 41}, {"__iadd__", TYPE_SEQUENCE, 8, 42},

    {"__getitem__", TYPE_MAPPING, 1, 5}, {"__setitem__", TYPE_MAPPING, 2, 3},
    {"__setitem__", TYPE_MAPPING, 2, 90}, /* its number from 3.15 */
};
// clang-format on
