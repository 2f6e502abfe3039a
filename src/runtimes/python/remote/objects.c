#include "runtimes/python/remote/objects.h"

#include "abi/python_object.h"

/* Fields of a type, in words from its name. They have kept their places since 3.8. */
enum {
    TYPE_BASIC_SIZE = 1,
    TYPE_ITEM_SIZE = 2,
    TYPE_AS_BUFFER = 17,
    TYPE_FLAGS = 18,
    TYPE_MEMBERS = 27,
    TYPE_BASE = 29,
    TYPE_DICT_OFFSET = 33,
    TYPE_WORDS,
    /* A heap type has its buffer methods in itself, and this many words from them, its keys. */
    BUFFER_TO_SHARED_KEYS = 5,
};

enum {
    FLAG_IMMUTABLE = 1 << 8,
    FLAG_HEAP_TYPE = 1 << 9,
    BASES_MAX = 64,
    TYPES_MAX = 4096,
    THREAD_LINKS_MAX = 16384,
};

static const char *const kind_names[] = {
    [KIND_NONE] = "NoneType",
    [KIND_BOOL] = "bool",
    [KIND_INT] = "int",
    [KIND_FLOAT] = "float",
    [KIND_STRING] = "str",
    [KIND_BYTES] = "bytes",
    [KIND_TUPLE] = "tuple",
    [KIND_LIST] = "list",
    [KIND_DICT] = "dict",
    [KIND_SET] = "set",
    [KIND_FROZENSET] = "frozenset",
    [KIND_TYPE] = "type",
    [KIND_MODULE] = "module",
    [KIND_FUNCTION] = "function",
    [KIND_METHOD] = "method",
    [KIND_PARTIAL] = "functools.partial",
    [KIND_CELL] = "cell",
    [KIND_CODE] = "code",
    [KIND_FRAME] = "frame",
    [KIND_GENERATOR] = "generator",
    [KIND_COROUTINE] = "coroutine",
    [KIND_ASYNC_GENERATOR] = "async_generator",
    [KIND_FUTURE] = "_asyncio.Future",
    [KIND_TASK] = "_asyncio.Task",
    [KIND_GREENLET] = "greenlet.greenlet",
};

struct python_objects *python_objects_new(int32_t tid, struct known_interpreter known)
{
    struct python_process process = known_python_of(known).process;
    if (!process.runtime || !known.interpreter->can_be_walked)
        return NULL;
    struct python_objects *objects = allocate(1, sizeof *objects);
    objects->layout = process.layout;
    objects->minor = python_of(known.interpreter)->version >> 16 & 0xff;
    objects->header = process.layout.object_type + WORD;
    objects->runtime = process.runtime;
    page_cache_reset(&objects->memory, tid);
    return objects;
}

void python_objects_free(struct python_objects *objects)
{
    if (objects)
        map_free_with_values(&objects->types);
    free(objects);
}

void python_objects_free_indirect(struct python_objects **objects)
{
    python_objects_free(*objects);
}

void python_objects_refresh(struct python_objects *objects)
{
    objects->refreshes++;
    page_cache_reset(&objects->memory, objects->memory.tid);
    if (objects->types.count > TYPES_MAX)
        map_free_with_values(&objects->types);
}

ABI_INLINE bool host_read(void *host, void *copy, uint32_t size, uint64_t address)
{
    return page_cache_read(&((struct python_objects *)host)->memory, copy, size, address);
}

uint64_t python_witness(struct python_objects *objects, witness_list *witnesses, uint64_t address)
{
    uintptr_t value;
    if (address % WORD || !page_cache_read(&objects->memory, &value, sizeof value, address))
        return 0;
    if (witnesses)
        vector_push(witnesses, (struct witness){.address = address, .value = value});
    return value;
}

uint64_t python_number(struct python_objects *objects, uint64_t address, size_t size)
{
    uint64_t number = 0;
    return host_read(objects, &number, (uint32_t)size, address) ? number : 0;
}

uint64_t python_word(struct python_objects *objects, uint64_t address)
{
    return host_pointer(objects, address);
}

bool python_c_string(struct python_objects *objects, uint64_t address, char *text, size_t size)
{
    size_t length = 0;
    while (length + 1 < size && (text[length] = (char)python_number(objects, address + length, 1)))
        length++;
    text[length] = '\0';
    return length;
}

/* A class can have any name, so only a type that was written in C gets a kind by its own. */
static enum python_kind kind_by_name(const struct python_type *type)
{
    if ((type->flags & FLAG_HEAP_TYPE) && !strchr(type->name, '.'))
        return KIND_OTHER;
    for (size_t kind = KIND_NONE; kind < COUNT_OF(kind_names); kind++)
        if (strcmp(kind_names[kind], type->name) == 0)
            return (enum python_kind)kind;
    return KIND_OTHER;
}

static bool is_type(struct python_objects *objects, uint64_t address)
{
    const uint64_t makes_types = UINT64_C(1) << 31;
    uint64_t metatype = python_word(objects, address + objects->layout.object_type);
    return python_word(objects, metatype + objects->layout.type_name + TYPE_FLAGS * WORD) &
           makes_types;
}

static bool read_type(struct python_objects *objects, uint64_t address, struct python_type *type)
{
    uintptr_t words[TYPE_WORDS];
    if (address % WORD ||
        !host_read(objects, words, sizeof words, address + objects->layout.type_name) ||
        !is_type(objects, address))
        return false;
    *type = (struct python_type){.address = address,
                                 .base = words[TYPE_BASE],
                                 .flags = words[TYPE_FLAGS],
                                 .basic_size = words[TYPE_BASIC_SIZE],
                                 .item_size = words[TYPE_ITEM_SIZE],
                                 .members = words[TYPE_MEMBERS],
                                 .dict_offset = (intptr_t)words[TYPE_DICT_OFFSET],
                                 .read_at = objects->refreshes};
    if (type->flags & FLAG_HEAP_TYPE)
        type->shared_keys = words[TYPE_AS_BUFFER] + BUFFER_TO_SHARED_KEYS * WORD;
    if (!python_c_string(objects, words[0], type->name, sizeof type->name))
        return false;
    type->kind = kind_by_name(type);
    return true;
}

/* A class may be freed, and another one get its address. */
static bool is_current(const struct python_objects *objects, const struct python_type *type)
{
    return type->read_at == objects->refreshes || !(type->flags & FLAG_HEAP_TYPE) ||
           (type->flags & FLAG_IMMUTABLE);
}

const struct python_type *python_type_at(struct python_objects *objects, uint64_t address)
{
    static const struct python_type unreadable = {.kind = KIND_UNREADABLE};
    struct python_type *known = map_pointer(&objects->types, address);
    if (known && is_current(objects, known))
        return known;
    struct python_type type;
    if (!read_type(objects, address, &type))
        return &unreadable;
    struct python_type base = type;
    for (int i = 0; i < BASES_MAX && base.kind == KIND_OTHER; i++)
        if (!read_type(objects, base.base, &base))
            break;
    type.is_subclass = type.kind != base.kind;
    type.kind = base.kind;
    known = map_find_or_add(&objects->types, address, sizeof type);
    *known = type;
    return known;
}

const struct python_type *python_type_of(struct python_objects *objects, uint64_t object)
{
    return python_type_at(
        objects, object % WORD ? 0 : python_word(objects, object + objects->layout.object_type));
}

/* Its `size` is in characters. Gives where they are, or 0. */
static uint64_t find_characters(struct python_objects *objects, uint64_t string,
                                struct python_text *text)
{
    const struct python_layout *layout = &objects->layout;
    uint64_t length = python_word(objects, string + layout->string_length);
    *text = python_text_of(layout, python_word(objects, string + layout->string_state), length);
    text->size = length;
    if (python_kind_of(objects, string) != KIND_STRING || length > INTPTR_MAX ||
        (text->width != 1 && text->width != 2 && text->width != 4))
        return 0;
    return text->compact ? string + text->offset : python_word(objects, string + text->offset);
}

int64_t python_string(struct python_objects *objects, uint64_t string, size_t limit,
                      struct buffer *text)
{
    struct python_text form;
    uint64_t characters = find_characters(objects, string, &form);
    if (!characters)
        return -1;
    for (size_t i = 0; i < min_u64(form.size, limit); i++)
        buffer_add_utf8(text,
                        (uint32_t)python_number(objects, characters + i * form.width, form.width));
    return (int64_t)form.size;
}

bool python_string_is(struct python_objects *objects, uint64_t string, const char *text)
{
    size_t length = strlen(text);
    if (python_word(objects, string + objects->layout.string_length) != length)
        return false;
    struct python_text form;
    uint64_t characters = find_characters(objects, string, &form);
    for (size_t i = 0; characters && i < length; i++)
        if (python_number(objects, characters + i * form.width, form.width) != (uint8_t)text[i])
            return false;
    return characters;
}

bool python_integer(struct python_objects *objects, uint64_t integer, uint64_t *magnitude,
                    bool *is_negative)
{
    const struct python_type *type = python_type_of(objects, integer);
    if ((type->kind != KIND_INT && type->kind != KIND_BOOL) ||
        (type->item_size != 2 && type->item_size != 4))
        return false;
    /* Up to 3.11 the count of digits has the sign. Later it has three bits of flags under it. */
    uintptr_t size = python_word(objects, integer + objects->header);
    *is_negative = objects->minor >= 12 ? (size & 3) == 2 : (intptr_t)size < 0;
    uintptr_t count = objects->minor >= 12 ? size >> 3 : *is_negative ? -size : size;
    unsigned bits = type->item_size == 2 ? 15 : 30;
    if (count > 64 / bits + 1)
        return false;
    for (*magnitude = 0; count--;) {
        if (*magnitude >> (64 - bits))
            return false;
        uint64_t digit = integer + objects->header + WORD + count * type->item_size;
        *magnitude = *magnitude << bits | python_number(objects, digit, type->item_size);
    }
    return true;
}

void python_witness_content(struct python_objects *objects, witness_list *witnesses,
                            uint64_t object, size_t limit)
{
    struct python_text form;
    uint64_t characters = find_characters(objects, object, &form);
    if (characters)
        python_witness(objects, witnesses, object + objects->layout.string_length);
    else if (python_kind_of(objects, object) == KIND_INT)
        python_witness(objects, witnesses, object + objects->header + WORD); /* its first digits */
    for (uint64_t i = 0; characters && i < min_u64(form.size, limit) * form.width; i += WORD)
        python_witness(objects, witnesses, characters + i);
}

uint64_t python_main_interpreter(struct python_objects *objects)
{
    /* `main` follows the head of the list. */
    return python_word(objects, objects->runtime + objects->layout.runtime_interpreters + WORD);
}

void python_thread_states(struct python_objects *objects, address_list *states)
{
    const struct python_layout *layout = &objects->layout;
    uint64_t interpreter = python_word(objects, objects->runtime + layout->runtime_interpreters);
    uint64_t state = 0;
    for (int links = 0; links < THREAD_LINKS_MAX && (state || interpreter); links++) {
        if (state) {
            vector_push(states, state);
            state = python_word(objects, state + layout->thread_next);
        } else {
            state = python_word(objects, interpreter + layout->interpreter_threads);
            interpreter = python_word(objects, interpreter + layout->interpreter_next);
        }
    }
}
