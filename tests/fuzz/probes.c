/* What probes read of a target's file: its USDT notes, and the instructions of its functions. */
#include "fuzz.h"

#include "sources/probes/calls/plan.h"
#include "sources/probes/events/fields.h"

static void read_arguments(Elf *elf, const struct usdt_probe *note,
                           const struct chosen_probe *probe)
{
    struct argument_list offered = {0};
    offered.count = usdt_arguments(elf, note, offered.arguments);
    CLEANUP(profile_free_indirect) struct profile *profile = profile_new();
    struct error error;
    type_id type;
    if (!add_probe_type(profile, "event", probe, &offered, &type, &error))
        return;
    struct event_place place = place_of_event(profile, type, probe, &offered);
    CLEANUP(buffer_free) struct buffer payload = {0};
    make_payload(&payload, &place, &(struct fields_record){.tid = MADE_UP_PID}, (struct cursor){0});
}

/* The file is the first part. More arguments are the second, and the name of an event the third. */
void fuzz_static_probes(struct cursor bytes)
{
    struct cursor image = next_part(&bytes);
    AUTO_FREE char *arguments = text_of(next_part(&bytes));
    AUTO_FREE char *name = text_of(next_part(&bytes));
    CLEANUP(probe_list_free) probe_list probes = {0};
    struct error error;
    if (!is_probe_name(name) || !probe_list_add(&probes, name, &error))
        probe_list_add(&probes, "usdt:*:*", &error);
    AUTO_FREE void *copy = copy_bytes(image.bytes, image.size);
    CLEANUP(elf_end_indirect) Elf *elf = NULL;
    if (elf_version(EV_CURRENT) == EV_NONE || !(elf = elf_memory(copy, image.size)))
        return;
    AUTO_FREE usdt_list notes = usdt_read(elf);
    vector_for_each (note, &notes)
        read_arguments(elf, note, probes.items);
    read_arguments(elf, &(struct usdt_probe){.arguments = arguments}, probes.items);
}

void fuzz_probe_plan(struct cursor bytes)
{
    struct binary *binary = binary_from_memory(bytes.bytes, bytes.size, "/app", NULL);
    struct probed_file file = {.code = binary ? code_file_new(binary) : NULL};
    binary_release(binary);
    if (!file.code)
        return;
    CLEANUP(call_planner_free)
    struct call_planner planner = {.patterns = &(glob_list){(const char *[]){"*"}, 1, 1},
                                   .room = 16};
    call_plan_free(call_plan_new(&planner, &file));
    vector_free(&file.sites);
    vector_free(&file.provisional);
    code_file_free(file.code);
}
