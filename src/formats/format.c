#include "formats/format.h"

#include "base/system.h"
#include "formats/callgrind/callgrind.h"
#include "formats/chrome/chrome.h"
#include "formats/ctf/ctf.h"
#include "formats/dot/dot.h"
#include "formats/flame/flame.h"
#include "formats/folded/folded.h"
#include "formats/gmon/gmon.h"
#include "formats/gperftools/gperftools.h"
#include "formats/html/html.h"
#include "formats/perf_data/perf_data.h"
#include "formats/perf_script/perf_script.h"
#include "formats/pprof/pprof.h"
#include "formats/recording/recording.h"
#include "formats/speedscope/speedscope.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>

/* Inputs are tried in this order, so formats with a magic number come before text. */
static const struct format formats[] = {
    {
        .name = "data",
        .description = "a Stackwell recording, with every event",
        .file_names = {"*.data"},
        .is_recording = true,
        .has_every_event = true,
        .view_flags = VIEW_ALL_FRAMES | VIEW_TIMELINE | VIEW_ARGUMENTS | VIEW_LABELS,
        .recognize = recording_recognize,
        .read = recording_read,
        .new_writer = recording_output_new,
    },
    {
        .name = "perf-data",
        .description = "perf.data, from perf record",
        .recognize = perf_data_recognize,
        .read = perf_data_read,
    },
    {
        .name = "html",
        .description = "a page with a flame graph, a timeline and source",
        .file_names = {"*.html", "*.htm"},
        .has_every_event = true,
        .view_flags = VIEW_WHOLE_STACKS | VIEW_GROUPS | VIEW_FEW_LABELS,
        .new_writer = html_writer_new,
    },
    {
        .name = "svg",
        .description = "a flame graph as an image",
        .file_names = {"*.svg"},
        .write_totals = svg_write,
    },
    {
        .name = "gperftools",
        .description = "libprofiler's CPU profile, of native frames",
        .file_names = {"*.prof"},
        .view_flags = VIEW_ALL_FRAMES | VIEW_ALL_TASKS,
        .recognize = gperftools_recognize,
        .read = gperftools_read,
        .new_writer = gperftools_writer_new,
    },
    {
        .name = "gmon",
        .description = "gprof's gmon.out, with --exe",
        .recognize = gmon_recognize,
        .read = gmon_read,
    },
    {
        .name = "pprof",
        .description = "a profile for pprof, Pyroscope and Parca",
        .file_names = {"*.pb.gz", "*.pprof"},
        .has_every_event = true,
        .view_flags = VIEW_ALL_TASKS | VIEW_GROUPS | VIEW_LABELS | VIEW_FIELDS,
        .recognize = pprof_recognize,
        .read = pprof_read,
        .new_writer = pprof_writer_new,
    },
    {
        .name = "perf-script",
        .description = "the text of perf script, for the Firefox Profiler",
        .file_names = {"*.perf"},
        .has_every_event = true,
        .recognize = perf_script_recognize,
        .read = perf_script_read,
        .view_flags = VIEW_GROUP_FRAMES,
        .new_writer = perf_script_writer_new,
    },
    {
        .name = "folded",
        .description = "one line of text for each stack",
        .file_names = {"*.folded", "*.collapsed"},
        .recognize = folded_recognize,
        .read = folded_read,
        .write_totals = folded_write,
    },
    {
        .name = "callgrind",
        .description = "callers and source lines, for KCachegrind",
        .file_names = {"*.callgrind", "callgrind.out*"},
        .has_every_event = true,
        .write_totals = callgrind_write,
    },
    {
        .name = "ctf",
        .description = "a folder, for Trace Compass and Babeltrace",
        .file_names = {"*.ctf"},
        .has_every_event = true,
        .view_flags = VIEW_ALL_FRAMES | VIEW_ALL_TASKS | VIEW_TIMELINE | VIEW_GROUPS | VIEW_LABELS,
        .needs_times = true,
        .recognize_part = ctf_recognize_part,
        .new_writer = ctf_writer_new,
    },
    {
        .name = "speedscope",
        .description = "each thread in time order, for speedscope",
        .file_names = {"*.speedscope.json"},
        .has_every_event = true,
        .view_flags = VIEW_GROUP_FRAMES,
        .new_writer = speedscope_writer_new,
    },
    {
        .name = "chrome",
        .description = "a timeline, for Perfetto",
        .file_names = {"*.trace.json"},
        .has_every_event = true,
        .view_flags = VIEW_TIMELINE | VIEW_GROUP_FRAMES | VIEW_LABELS,
        .needs_times = true,
        .new_writer = chrome_writer_new,
    },
    {
        .name = "dot",
        .description = "a call graph, for Graphviz",
        .file_names = {"*.dot", "*.gv"},
        .write_totals = dot_write,
    },
};

static const struct format *const formats_end = formats + COUNT_OF(formats);

void reading_warn(struct reading *reading, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    vector_push(reading->warnings, format_string("%s: %s", reading->input->name, text));
    AUTO_FREE char *note = format_string("%s: %s.", base_name(reading->input->name), text);
    profile_add_property(reading->profile, PROPERTY_NOTE, note);
}

void writing_warn(const struct writing *writing, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    vector_push(writing->warnings, format_string("%s: %s", writing->name, text));
}

static bool is_writable(const struct format *format)
{
    return format->write_totals || format->new_writer;
}

static bool suits_path(const struct format *format, const char *path)
{
    AUTO_FREE char *trimmed = copy_string(path);
    while (format->recognize_part && ends_with(trimmed, "/"))
        trimmed[strlen(trimmed) - 1] = '\0';
    for (size_t i = 0; i < COUNT_OF(format->file_names) && format->file_names[i]; i++)
        if (fnmatch(format->file_names[i], base_name(trimmed), FNM_CASEFOLD) == 0)
            return true;
    return false;
}

const struct format *format_for_output(const char *path, const char *name, struct error *error)
{
    if (!name && strcmp(path, "-") == 0)
        name = "folded";
    if (!name && strcmp(path, "/dev/null") == 0)
        name = "data";
    CLEANUP(buffer_free) struct buffer choices = {0};
    for (const struct format *format = formats; format < formats_end; format++) {
        if (!is_writable(format))
            continue;
        if (name ? strcmp(format->name, name) == 0 : suits_path(format, path))
            return format;
        buffer_printf(&choices, "%s%s", choices.size ? ", " : "",
                      name ? format->name : format->file_names[0]);
    }
    if (name) {
        fail_usage(error, NULL, "there is no output format '%s'", name);
        fail_remedy(error, "The formats are: %s.", buffer_text(&choices));
    } else {
        fail_usage(error, NULL, "cannot tell the format of %s from its name", path);
        fail_remedy(error, "Name it like %s, or give --to FORMAT.", buffer_text(&choices));
    }
    return NULL;
}

const struct format *format_of_input(struct input *input, struct error *error)
{
    struct cursor head;
    if (!input_peek(input, FORMAT_HEAD_SIZE, &head, error))
        return NULL;
    if (!head.size) {
        fail(error, "Check the command that wrote it, or record again.",
             input->cut ? "the compressed data is cut short before its first byte" : "is empty");
        return NULL;
    }
    head.size = min_u64(head.size, FORMAT_HEAD_SIZE);
    CLEANUP(buffer_free) struct buffer choices = {0};
    for (const struct format *format = formats; format < formats_end; format++) {
        if (!format->recognize)
            continue;
        if (format->recognize(head))
            return format;
        buffer_printf(&choices, "%s (%s), ", format->name, format->description);
    }
    bool has_nul = memchr(head.bytes, 0, min_u64(head.size, 2));
    fail(error, NULL, "not a profile: no known format starts like the bytes at offset 0%s",
         has_nul ? " (if it is UTF-16 text, it lacks a byte-order mark: save it as UTF-8)" : "");
    fail_remedy(error, "Stackwell reads %splain or in gzip or zstd.", buffer_text(&choices));
    return NULL;
}

void describe_formats(struct buffer *text)
{
    for (const struct format *format = formats; format < formats_end; format++)
        buffer_printf(text, "  %-11s %-17s %-11s  %s\n", format->name,
                      format->file_names[0] ? format->file_names[0] : "",
                      !format->read         ? "write"
                      : is_writable(format) ? "read, write"
                                            : "read",
                      format->description);
}

void describe_output_endings(struct buffer *text)
{
    enum {
        WIDTH = 80
    };
    buffer_add_string(text, "Outputs (`stackwell convert --help` describes the formats):\n ");
    size_t line_start = text->size;
    for (const struct format *format = formats; format < formats_end; format++) {
        if (!is_writable(format))
            continue;
        if (text->size - line_start + strlen(format->file_names[0]) > WIDTH) {
            buffer_add_string(text, "\n ");
            line_start = text->size;
        }
        buffer_printf(text, " %s", format->file_names[0]);
    }
    buffer_add_byte(text, '\n');
}
