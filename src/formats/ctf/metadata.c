#include "formats/ctf/metadata.h"

#include "base/system.h"
#include "base/text.h"
#include "formats/ctf/fields.h"

#define TYPES                                                                                      \
    "typealias integer { size = 32; align = 8; signed = true; } := int32_t;\n"                     \
    "typealias integer { size = 64; align = 8; signed = true; } := int64_t;\n"                     \
    "typealias integer { size = 32; align = 8; signed = false; } := uint32_t;\n"                   \
    "typealias integer { size = 64; align = 8; signed = false; } := uint64_t;\n"                   \
    "typealias integer { size = 64; align = 8; signed = false; base = 16; } := address_t;\n"

#define TRACE                                                                                      \
    "trace {\n\tmajor = 1;\n\tminor = 8;\n\tbyte_order = le;\n"                                    \
    "\tpacket.header := struct { uint32_t magic; uint32_t stream_id; };\n};\n"

#define TASK_FIELDS "uint32_t pid; uint32_t ppid; uint32_t tid; uint32_t ptid; uint64_t time;"
#define MAPPING_FIELDS                                                                             \
    "uint32_t pid; uint32_t tid; address_t start; string filename;\n"                              \
    "\t\taddress_t size; address_t file_offset; string build_id;"
#define CALL_FIELDS "address_t addr; int32_t vtid; int32_t vpid; string procname; string function;"

static const struct {
    const char *name, *fields;
} fixed_classes[CLASS_FIRST_TYPE] = {
    [CLASS_COMM] = {"perf_comm", "uint32_t pid; uint32_t tid; string comm;"},
    [CLASS_FORK] = {"perf_fork", TASK_FIELDS},
    [CLASS_EXIT] = {"perf_exit", TASK_FIELDS},
    [CLASS_MMAP] = {"perf_mmap", MAPPING_FIELDS},
    [CLASS_MMAP2] = {"perf_mmap2", MAPPING_FIELDS},
    [CLASS_LOSS] = {"perf_lost", "uint64_t count; string event_name;"},
    [CLASS_ENTER] = {"func_entry", CALL_FIELDS},
    [CLASS_LEAVE] = {"func_exit", CALL_FIELDS},
};

uint32_t ctf_sample_class(type_id type, uint32_t extras)
{
    return CLASS_FIRST_TYPE + type * 2 * CTF_HAS_LABELS + extras;
}

/* A trace has one domain, and Trace Compass shows calls only outside the kernel's. */
static bool is_kernel_trace(const struct ctf_contents *contents)
{
    return contents->has_tracepoints || !contents->has_class[CLASS_ENTER];
}

/* Leaves the entry out if there is no value. */
static void add_entry(struct buffer *text, const char *key, const char *value)
{
    if (!value)
        return;
    buffer_printf(text, "\t%s = ", key);
    buffer_add_quoted(text, value);
    buffer_add_string(text, ";\n");
}

static void describe_environment(struct buffer *text, const struct ctf_contents *contents)
{
    const struct profile *profile = contents->profile;
    bool is_kernel = is_kernel_trace(contents);
    buffer_add_string(text, "\nenv {\n");
    add_entry(text, "host", profile_property(profile, PROPERTY_HOST));
    add_entry(text, "sysname", "Linux");
    add_entry(text, "release", profile_property(profile, PROPERTY_KERNEL));
    add_entry(text, "version", "stackwell " STACKWELL_VERSION);
    add_entry(text, "machine", profile_property(profile, PROPERTY_ARCHITECTURE));
    /* By these two, Trace Compass knows which events to look for. */
    add_entry(text, "domain", is_kernel ? "kernel" : "ust");
    add_entry(text, "tracer_name", is_kernel ? "perf" : "stackwell");
    add_entry(text, "command", profile_property(profile, PROPERTY_COMMAND));
    add_entry(text, "sampler", profile_property(profile, PROPERTY_SAMPLER));
    add_entry(text, "shown_as_cycles", contents->as_cycles);
    unsigned count = 0;
    vector_for_each (property, &profile->properties) {
        if (strcmp(property->key, PROPERTY_NOTE) != 0)
            continue;
        AUTO_FREE char *key = format_string("note_%u", ++count);
        add_entry(text, key, property->value);
    }
    buffer_add_string(text, "};\n");
}

static void describe_clock(struct buffer *text, const struct ctf_contents *contents)
{
    const char *source = profile_property(contents->profile, PROPERTY_CLOCK);
    buffer_add_string(text, "\nclock {\n\tname = " CTF_CLOCK ";\n");
    add_entry(text, "description", contents->wall_clock ? "time of day" : source);
    buffer_printf(text,
                  "\tfreq = 1000000000;\n\toffset_s = 0;\n\toffset = 0;\n\tabsolute = %s;\n};\n\n"
                  "typealias integer {\n"
                  "\tsize = 64; align = 8; signed = false; map = clock." CTF_CLOCK ".value;\n"
                  "} := timestamp_t;\n",
                  contents->wall_clock ? "TRUE" : "FALSE");
}

static void declare_strings(struct buffer *text, struct field_names *names, const char *count_name,
                            const char *name)
{
    const char *count = field_names_take(names, count_name);
    buffer_printf(text, "\t\tuint32_t %s;\n\t\tstring %s[%s];\n", count,
                  field_names_take(names, name), count);
}

static void declare_sample_fields(struct buffer *text, const struct event_type *type,
                                  uint32_t extras)
{
    static const struct {
        const char *type, *name, *length;
        uint32_t extra; /* that it depends on, or 0 */
    } common[] = {
        {"address_t", "perf_ip", "", 0},
        {"int32_t", "perf_tid", "", 0},
        {"int32_t", "perf_pid", "", 0},
        {"uint64_t", "perf_id", "", 0},
        {"uint64_t", "perf_stream_id", "", EXTRA_STREAM_ID},
        {"uint64_t", "perf_period", "", 0},
        {"uint64_t", "perf_weight", "", EXTRA_WEIGHT},
        {"uint64_t", "perf_data_src", "", EXTRA_DATA_SOURCE},
        {"uint64_t", "perf_transaction", "", EXTRA_TRANSACTION},
        {"uint32_t", "perf_callchain_size", "", 0},
        {"address_t", "perf_callchain", "[perf_callchain_size]", 0},
    };
    CLEANUP(field_names_free) struct field_names names = {0};
    for (size_t i = 0; i < COUNT_OF(common); i++)
        if (!(common[i].extra & ~extras))
            buffer_printf(text, "\t\t%s %s%s;\n", common[i].type,
                          field_names_take(&names, common[i].name), common[i].length);
    ctf_declare_payload(text, &names, type);
    buffer_printf(text, "\t\tstring %s;\n", field_names_take(&names, "thread_name"));
    if (type->attributes & TYPE_WALL_TIME)
        buffer_printf(text, "\t\tstring %s;\n", field_names_take(&names, "thread_state"));
    declare_strings(text, &names, "stack_size", "stack");
    if (extras & CTF_HAS_LABELS)
        declare_strings(text, &names, "labels_size", "labels");
}

static void begin_class(struct buffer *text, const char *name, size_t id, enum stream_class stream)
{
    buffer_add_string(text, "\nevent {\n");
    add_entry(text, "name", *name ? name : "[unknown]");
    buffer_printf(text, "\tid = %zu;\n\tstream_id = %u;\n\tfields := struct {\n", id, stream);
}

/* The flame graph adds up every event whose name starts with "cycles". */
static char *class_name_of(const struct event_type *type, const char *as_cycles)
{
    if (as_cycles && strcmp(type->name, as_cycles) == 0)
        return copy_string("cycles");
    return format_string("%s%s", as_cycles && starts_with(type->name, "cycles") ? "other:" : "",
                         type->name);
}

/* A type without samples is declared too, which tells a viewer that it was recorded. */
static void describe_type(struct buffer *text, const struct ctf_contents *contents, type_id id,
                          enum stream_class stream)
{
    const struct event_type *type = &contents->profile->types.items[id];
    AUTO_FREE char *name = class_name_of(type, contents->as_cycles);
    bool is_declared = false;
    for (uint32_t extras = 2 * CTF_HAS_LABELS; extras-- > 0;) {
        uint32_t class_id = ctf_sample_class(id, extras);
        if (!map_find(&contents->sample_classes, class_id) && (extras || is_declared))
            continue;
        begin_class(text, name, class_id, stream);
        declare_sample_fields(text, type, extras);
        buffer_add_string(text, "\t};\n};\n");
        is_declared = true;
    }
}

static void describe_stream(struct buffer *text, const struct ctf_contents *contents,
                            enum stream_class stream)
{
    buffer_printf(text,
                  "\nstream {\n\tid = %u;\n"
                  "\tevent.header := struct { uint32_t id; timestamp_t timestamp; };\n"
                  "\tpacket.context := struct {\n"
                  "\t\ttimestamp_t timestamp_begin; timestamp_t timestamp_end;\n"
                  "\t\tuint64_t content_size; uint64_t packet_size;\n"
                  "\t\tuint64_t events_discarded;%s\n\t};\n};\n",
                  stream, stream == STREAM_OF_CPU ? " uint32_t cpu_id;" : "");
    for (size_t id = 0; id < CLASS_FIRST_TYPE; id++) {
        if (!contents->has_class[id])
            continue;
        begin_class(text, fixed_classes[id].name, id, stream);
        buffer_printf(text, "\t\t%s\n\t};\n};\n", fixed_classes[id].fields);
    }
    for (type_id id = 0; id < contents->profile->types.count; id++)
        describe_type(text, contents, id, stream);
}

void ctf_describe(struct buffer *text, const struct ctf_contents *contents)
{
    buffer_add_string(text, CTF_SIGNATURE " */\n\n" TYPES "\n" TRACE);
    describe_clock(text, contents);
    describe_environment(text, contents);
    const bool *has_class = contents->streams->has_class;
    if (has_class[STREAM_OF_CPU] || !has_class[STREAM_WITHOUT_CPU])
        describe_stream(text, contents, STREAM_OF_CPU);
    if (has_class[STREAM_WITHOUT_CPU])
        describe_stream(text, contents, STREAM_WITHOUT_CPU);
}
