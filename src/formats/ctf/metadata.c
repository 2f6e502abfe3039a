#include "formats/ctf/metadata.h"

#include "base/system.h"
#include "base/text.h"

#define TYPES                                                                                      \
    "typealias integer { size = 32; align = 8; signed = true; } := int32_t;\n"                     \
    "typealias integer { size = 64; align = 8; signed = true; } := int64_t;\n"                     \
    "typealias integer { size = 32; align = 8; signed = false; } := uint32_t;\n"                   \
    "typealias integer { size = 64; align = 8; signed = false; } := uint64_t;\n"                   \
    "typealias integer { size = 64; align = 8; signed = false; base = 16; } := address_t;\n"

#define TRACE                                                                                      \
    "trace {\n\tmajor = 1;\n\tminor = 8;\n\tbyte_order = le;\n"                                    \
    "\tpacket.header := struct { uint32_t magic; uint32_t stream_id; };\n};\n"

/* A trace has one domain, and Trace Compass shows calls only outside the kernel's. */
static bool is_kernel_trace(const struct ctf_contents *contents)
{
    return contents->has_tracepoints || !contents->has_calls;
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
    bool is_lttng = is_kernel && contents->is_lttng;
    add_entry(text, "tracer_name", is_lttng ? "lttng-modules" : is_kernel ? "perf" : "stackwell");
    if (is_lttng)
        buffer_add_string(text, "\ttracer_major = 2;\n\ttracer_minor = 8;\n");
    add_entry(text, "command", profile_property(profile, PROPERTY_COMMAND));
    add_entry(text, "sampler", profile_property(profile, PROPERTY_SAMPLER));
    add_entry(text, "shown_as_cycles", contents->as_cycles);
    unsigned count = 0;
    property_for_each (property, profile, PROPERTY_NOTE) {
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

/* The flame graph adds up every event whose name starts with "cycles". */
static char *class_name_of(const struct ctf_contents *contents, const struct ctf_class *known)
{
    const char *as_cycles = known->type == TYPE_UNKNOWN ? NULL : contents->as_cycles;
    if (as_cycles && strcmp(contents->profile->types.items[known->type].name, as_cycles) == 0)
        return copy_string("cycles");
    return format_string("%s%s", as_cycles && starts_with(known->name, "cycles") ? "other:" : "",
                         known->name);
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
    for (uint32_t id = 0; id < contents->trace->classes.count; id++) {
        const struct ctf_class *known = &contents->trace->classes.items[id];
        AUTO_FREE char *name = class_name_of(contents, known);
        buffer_add_string(text, "\nevent {\n");
        add_entry(text, "name", *name ? name : "[unknown]");
        buffer_printf(text, "\tid = %u;\n\tstream_id = %u;\n\tfields := struct {\n%s\t};\n};\n", id,
                      stream, known->declarations.bytes);
    }
}

void ctf_describe(struct buffer *text, const struct ctf_contents *contents)
{
    buffer_add_string(text, CTF_SIGNATURE " */\n\n" TYPES "\n" TRACE);
    describe_clock(text, contents);
    describe_environment(text, contents);
    const bool *has_class = contents->trace->streams.has_class;
    if (has_class[STREAM_OF_CPU] || !has_class[STREAM_WITHOUT_CPU])
        describe_stream(text, contents, STREAM_OF_CPU);
    if (has_class[STREAM_WITHOUT_CPU])
        describe_stream(text, contents, STREAM_WITHOUT_CPU);
}
