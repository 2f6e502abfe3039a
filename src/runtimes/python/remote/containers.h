/*
 * Reads what the objects of another process hold: items, attributes and modules. See objects.h.
 *
 * A slot is the address of the word that points to a value. Reading it again tells cheaply whether
 * the value has been replaced.
 */
#pragma once

#include "runtimes/python/remote/objects.h"

struct python_item {
    uint64_t key, value, slot;
};

typedef VECTOR(struct python_item) python_item_list;

/* Of a tuple, a list, a set or a dict. 0 for anything else. */
uint64_t python_length(struct python_objects *objects, uint64_t container);
/* Of a tuple or a list. 0 if it has no such item. */
uint64_t python_item(struct python_objects *objects, uint64_t sequence, uint64_t position);
/* The same, as python_witness() reads. */
uint64_t python_witness_item(struct python_objects *objects, witness_list *witnesses,
                             uint64_t sequence, uint64_t position);
/* Appends at most `limit` items of a tuple, a list or a set. */
void python_items(struct python_objects *objects, uint64_t container, size_t limit,
                  address_list *items);

/* The hash table of a set. */
struct python_set_table {
    uint64_t address, size; /* in entries */
};

struct python_set_entry {
    uintptr_t key;
    intptr_t hash; /* -1 where a key has been removed */
};

struct python_set_table python_set_table(struct python_objects *objects, uint64_t set);

/* Appends at most `limit` items. */
void python_dict_items(struct python_objects *objects, uint64_t dict, size_t limit,
                       python_item_list *items);
/* The value of a key that is a str, or 0. It compares every key, so keep what it finds. */
uint64_t python_dict_get(struct python_objects *objects, uint64_t dict, const char *key);

/*
 * What an object or a module itself stores under a name: in its dict, in __slots__, or in a member
 * of a C type. Properties and the attributes of its class are not found.
 */
uint64_t python_attribute_slot(struct python_objects *objects, uint64_t object, const char *name);
uint64_t python_attribute(struct python_objects *objects, uint64_t object, const char *name);
/* The same, as python_witness() reads. It lists the slot, and not the way there. */
uint64_t python_witness_attribute(struct python_objects *objects, witness_list *witnesses,
                                  uint64_t object, const char *name);
/* Lists the pointers that lead from an object to the slots of all its attributes. */
void python_witness_way_to_attributes(struct python_objects *objects, witness_list *witnesses,
                                      uint64_t object);

/* The main interpreter's sys.modules, or 0 while it starts. */
uint64_t python_modules(struct python_objects *objects);
/* 0 unless it has been imported. */
uint64_t python_module(struct python_objects *objects, const char *name);
