#include "runtimes/python/remote/containers.h"

enum {
    /* A forged size must not hold us. */
    ENTRIES_MAX = 1 << 22,
    NAMES_MAX = 1 << 15,
    MEMBERS_MAX = 256,
    BASES_MAX = 64,
    INTERPRETER_SEARCH_SIZE = 16384,

    FLAG_INLINE_VALUES = 1 << 2,
    FLAG_MANAGED_DICT = 1 << 4,
    MEMBER_OBJECT = 6,
    MEMBER_OBJECT_OR_ERROR = 16,
};

/* The entries of a dict, or of an instance that has no dict of its own. */
struct table {
    uint64_t count;
    uint64_t keys, key_step;     /* the first of each, and the distance to the next */
    uint64_t values, value_step; /* likewise */
};

uint64_t python_length(struct python_objects *objects, uint64_t container)
{
    switch (python_kind_of(objects, container)) {
    case KIND_TUPLE:
    case KIND_LIST:
    case KIND_DICT:
        return python_word(objects, container + objects->header);
    case KIND_SET:
    case KIND_FROZENSET:
        return python_word(objects, container + objects->header + WORD);
    default:
        return 0;
    }
}

uint64_t python_witness_item(struct python_objects *objects, witness_list *witnesses,
                             uint64_t sequence, uint64_t position)
{
    enum python_kind kind = python_kind_of(objects, sequence);
    uint64_t items = sequence + objects->header + WORD;
    if ((kind != KIND_LIST && kind != KIND_TUPLE) || position >= python_length(objects, sequence))
        return 0;
    if (kind == KIND_LIST)
        items = python_witness(objects, witnesses, items);
    else if (objects->minor >= 14)
        items += WORD; /* past its hash */
    return python_witness(objects, witnesses, items + position * WORD);
}

uint64_t python_item(struct python_objects *objects, uint64_t sequence, uint64_t position)
{
    return python_witness_item(objects, NULL, sequence, position);
}

struct python_set_table python_set_table(struct python_objects *objects, uint64_t set)
{
    enum python_kind kind = python_kind_of(objects, set);
    uint64_t mask = python_word(objects, set + objects->header + 2 * WORD);
    if ((kind != KIND_SET && kind != KIND_FROZENSET) || mask >= ENTRIES_MAX)
        return (struct python_set_table){0};
    return (struct python_set_table){python_word(objects, set + objects->header + 3 * WORD),
                                     mask + 1};
}

void python_items(struct python_objects *objects, uint64_t container, size_t limit,
                  address_list *items)
{
    size_t end = items->count + min_u64(limit, ENTRIES_MAX);
    for (uint64_t i = 0, item; items->count < end && (item = python_item(objects, container, i));
         i++)
        vector_push(items, item);
    struct python_set_table table = python_set_table(objects, container);
    struct python_set_entry entry;
    for (uint64_t i = 0;
         i < table.size && items->count < end &&
         page_cache_read(&objects->memory, &entry, sizeof entry, table.address + i * sizeof entry);
         i++)
        if (entry.key && entry.hash != -1)
            vector_push(items, entry.key);
}

/* `values` is 0 unless they are kept apart, so that instances can share the keys. */
static struct table table_of_keys(struct python_objects *objects, uint64_t keys, uint64_t values)
{
    uint64_t count;
    uint64_t entries;
    bool has_hashes = true;
    if (objects->minor >= 11) {
        count = python_word(objects, keys + 2 * WORD + 8);
        entries =
            keys + 3 * WORD + 8 + (UINT64_C(1) << python_number(objects, keys + WORD + 1, 1) % 64);
        has_hashes = python_number(objects, keys + WORD + 2, 1) == 0;
    } else {
        uint64_t size = python_word(objects, keys + WORD);
        count = python_word(objects, keys + 4 * WORD);
        entries = keys + 5 * WORD + size * (size <= 0xff ? 1 : size <= 0xffff ? 2 : 4);
    }
    struct table table = {.count = min_u64(count, ENTRIES_MAX),
                          .keys = entries + has_hashes * WORD,
                          .key_step = (2 + has_hashes) * WORD};
    table.values = values ?: table.keys + WORD;
    table.value_step = values ? WORD : table.key_step;
    /* From 3.13 such values begin with their capacity. */
    if (values && objects->minor >= 13) {
        table.count = min_u64(table.count, python_number(objects, values, 1));
        table.values += WORD;
    }
    uintptr_t last;
    if (!page_cache_read(&objects->memory, &last, sizeof last,
                         table.keys + (table.count - 1) * table.key_step))
        table.count = 0;
    return table;
}

static struct table table_of_dict(struct python_objects *objects, witness_list *witnesses,
                                  uint64_t dict)
{
    if (python_kind_of(objects, dict) != KIND_DICT)
        return (struct table){0};
    /* The length and a tag of 64 bits come first. */
    uint64_t keys = dict + (objects->header + WORD + 7) / 8 * 8 + 8;
    return table_of_keys(objects, python_witness(objects, witnesses, keys),
                         python_witness(objects, witnesses, keys + WORD));
}

/* From 3.11 most instances have pointers before their header instead of a dict in them. */
static struct table table_of_instance(struct python_objects *objects, witness_list *witnesses,
                                      uint64_t object)
{
    const struct python_type *type = python_type_of(objects, object);
    if (objects->minor < 11 || !(type->flags & FLAG_MANAGED_DICT)) {
        uint64_t slot = type->dict_offset > 0 ? object + (uint64_t)type->dict_offset : 0;
        return table_of_dict(objects, witnesses, python_witness(objects, witnesses, slot));
    }
    bool has_collector_links = objects->header == 2 * WORD;
    uint64_t dict =
        python_witness(objects, witnesses, object - (has_collector_links ? 3 : 1) * WORD);
    uint64_t values = 0;
    if (objects->minor == 11)
        values = python_witness(objects, witnesses, object - 4 * WORD);
    else if (objects->minor == 12)
        values = dict & 1 ? dict + 1 : 0;
    else if (!dict && (type->flags & FLAG_INLINE_VALUES))
        values = object + type->basic_size;
    return values ? table_of_keys(objects, python_word(objects, type->shared_keys), values)
                  : table_of_dict(objects, witnesses, dict);
}

void python_witness_way_to_attributes(struct python_objects *objects, witness_list *witnesses,
                                      uint64_t object)
{
    table_of_instance(objects, witnesses, object);
}

static struct python_item item_at(struct python_objects *objects, const struct table *table,
                                  uint64_t position)
{
    uint64_t slot = table->values + position * table->value_step;
    return (struct python_item){python_word(objects, table->keys + position * table->key_step),
                                python_word(objects, slot), slot};
}

void python_dict_items(struct python_objects *objects, uint64_t dict, size_t limit,
                       python_item_list *items)
{
    struct table table = table_of_dict(objects, NULL, dict);
    for (uint64_t i = 0; i < table.count && limit; i++) {
        struct python_item item = item_at(objects, &table, i);
        if (item.key && item.value) {
            vector_push(items, item);
            limit--;
        }
    }
}

static uint64_t find_slot(struct python_objects *objects, struct table table, const char *key)
{
    for (uint64_t i = 0; i < min_u64(table.count, NAMES_MAX); i++) {
        struct python_item item = item_at(objects, &table, i);
        if (item.value && python_string_is(objects, item.key, key))
            return item.slot;
    }
    return 0;
}

uint64_t python_dict_get(struct python_objects *objects, uint64_t dict, const char *key)
{
    return python_word(objects, find_slot(objects, table_of_dict(objects, NULL, dict), key));
}

/* 0 if there is none. A PyMemberDef has five words, of which a name, a type and an offset. */
static uint64_t member_offset(struct python_objects *objects, uint64_t members, const char *name)
{
    char found[64];
    for (uint64_t member = members;
         member < members + 5 * WORD * MEMBERS_MAX &&
         python_c_string(objects, python_word(objects, member), found, sizeof found);
         member += 5 * WORD) {
        uint64_t form = python_number(objects, member + WORD, sizeof(int));
        if (strcmp(found, name) == 0 && (form == MEMBER_OBJECT || form == MEMBER_OBJECT_OR_ERROR))
            return python_word(objects, member + 2 * WORD);
    }
    return 0;
}

uint64_t python_attribute_slot(struct python_objects *objects, uint64_t object, const char *name)
{
    uint64_t slot = find_slot(objects, table_of_instance(objects, NULL, object), name);
    const struct python_type *type = python_type_of(objects, object);
    for (int i = 0; !slot && type->address && i < BASES_MAX; i++) {
        uint64_t offset = member_offset(objects, type->members, name);
        if (offset)
            return object + offset;
        type = python_type_at(objects, type->base);
    }
    return slot;
}

uint64_t python_witness_attribute(struct python_objects *objects, witness_list *witnesses,
                                  uint64_t object, const char *name)
{
    return python_witness(objects, witnesses, python_attribute_slot(objects, object, name));
}

uint64_t python_attribute(struct python_objects *objects, uint64_t object, const char *name)
{
    return python_witness_attribute(objects, NULL, object, name);
}

/* Its place changes even between patch releases, but no dict before it holds the module `sys`. */
uint64_t python_modules(struct python_objects *objects)
{
    uint64_t interpreter = python_main_interpreter(objects);
    if (objects->modules_slot - interpreter >= INTERPRETER_SEARCH_SIZE)
        objects->modules_slot = 0;
    for (uint64_t offset = 0;
         interpreter && !objects->modules_slot && offset < INTERPRETER_SEARCH_SIZE;
         offset += WORD) {
        uint64_t dict = python_word(objects, interpreter + offset);
        if (python_kind_of(objects, python_dict_get(objects, dict, "sys")) == KIND_MODULE)
            objects->modules_slot = interpreter + offset;
    }
    return python_word(objects, objects->modules_slot);
}

uint64_t python_module(struct python_objects *objects, const char *name)
{
    return python_dict_get(objects, python_modules(objects), name);
}
