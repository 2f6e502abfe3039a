/* What a runtime tells of its generated code, and the code itself. */
#include "fuzz.h"

#include "runtimes/dotnet/ready_to_run.h"
#include "runtimes/runtime.h"
#include "symbols/jit/jit_list.h"

enum {
    ENTRIES_READ_MAX = 64
};

static void read_entries(struct jit_list *list, struct cursor file)
{
    const struct architecture *architecture = architecture_of_host();
    for (size_t i = 0; i < min_u64(list->entries.count, ENTRIES_READ_MAX); i++) {
        const struct jit_entry *entry = &list->entries.items[i];
        jit_list_find(list, entry->start + entry->size - 1, entry->time);
        CLEANUP(jit_name_free) struct jit_name name;
        jit_name_read(NULL, entry->name, &name);
        struct cursor rest = cursor_at(&file, entry->code_offset);
        CLEANUP(frame_shapes_free) struct frame_shapes shapes = {0};
        if (entry->code_offset && architecture->find_frame_shapes)
            architecture->find_frame_shapes(cursor_slice(&rest, entry->size), &shapes);
    }
    jit_list_free(list);
}

static void follow_unlisted(struct cursor code)
{
    const struct architecture *architecture = architecture_of_host();
    struct code_place place = {architecture, .code = code, .uncovered = {0, code.size}};
    if (!architecture->follow_to_return)
        return;
    architecture->unlinked_shape(&place);
    for (place.tail_calls = TAIL_CALLS_NONE; place.tail_calls <= TAIL_CALLS_INDIRECT;
         place.tail_calls++)
        architecture->follow_to_return(&place, &(struct rule_set){0});
}

void fuzz_generated_code(struct cursor bytes)
{
    follow_unlisted(bytes);
    for (int is_dump = 0; is_dump < 2; is_dump++) {
        struct jit_list list = {.is_dump = is_dump};
        jit_list_parse(&list, bytes, &(struct jit_writing){1, 1000, bytes.size});
        read_entries(&list, bytes);
    }
    struct jit_list list = {0};
    void *file = ready_to_run_row.open(bytes, "/nowhere/App.dll", 0);
    for (uint64_t address = 0; file && address < bytes.size; address += 16)
        if (!jit_list_find(&list, address, 0))
            ready_to_run_row.list(file, address, &list);
    if (file)
        ready_to_run_row.close(file);
    read_entries(&list, bytes);
}
