#include "formats/ctf/trace.h"

#include "base/hash.h"

void ctf_trace_free(struct ctf_trace *trace)
{
    ctf_streams_free(&trace->streams);
    vector_for_each (known, &trace->classes) {
        free(known->name);
        buffer_free(&known->declarations);
    }
    vector_free(&trace->classes);
    map_free(&trace->class_ids);
    ctf_fields_free(&trace->fields);
}

uint32_t ctf_class_of(struct ctf_trace *trace, struct ctf_kind kind)
{
    const struct ctf_kind *latest = &trace->latest_kind;
    if (kind.name == latest->name && kind.type == latest->type && kind.variant == latest->variant)
        return trace->latest_class;
    uint32_t id = map_position(
        &trace->class_ids, hash_mix((uintptr_t)kind.name, key_of_pair(kind.type, kind.variant)));
    if (id == trace->classes.count)
        vector_push(&trace->classes, (struct ctf_class){copy_string(kind.name), .type = kind.type});
    trace->latest_kind = kind;
    return trace->latest_class = id;
}

struct ctf_fields *ctf_begin_fields(struct ctf_trace *trace, uint32_t class_id,
                                    struct buffer *bytes)
{
    struct ctf_fields *fields = &trace->fields;
    struct buffer *known = &trace->classes.items[class_id].declarations;
    if (fields->declarations)
        ctf_fields_free(fields);
    fields->bytes = bytes;
    fields->declarations = known->size ? NULL : known;
    return fields;
}

struct ctf_fields *ctf_begin_event(struct ctf_trace *trace, struct ctf_kind kind, int32_t cpu,
                                   uint64_t time)
{
    uint32_t id = ctf_class_of(trace, kind);
    return ctf_begin_fields(trace, id, ctf_streams_add_event(&trace->streams, cpu, time, id));
}
