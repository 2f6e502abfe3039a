#include "formats/format.h"

#include "base/system.h"
#include "formats/unread.h"
#include "io/line_reader.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>

extern const struct format recording_format, perf_data_format, html_format, svg_format,
    gperftools_format, gmon_format, nettrace_format, pstats_format, pprof_format, cpuprofile_format,
    speedscope_format, callgrind_format, austin_format, perf_script_format, folded_format,
    ctf_format, chrome_format, dot_format;

/* Inputs are tried in this order: magic numbers first, and last the text that looks like most. */
static const struct format *const formats[] = {
    &recording_format,
    &perf_data_format,
    &html_format,
    &svg_format,
    &gperftools_format,
    &gmon_format,
    &nettrace_format,
    &pstats_format,
    &pprof_format,
    &cpuprofile_format,
    &speedscope_format,
    &callgrind_format,
    &austin_format,
    &perf_script_format,
    &folded_format,
    &ctf_format,
    &chrome_format,
    &dot_format,
    NULL,
};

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
    for (const struct format *const *row = formats, *format; (format = *row); row++) {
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
    for (const struct format *const *row = formats, *format; (format = *row); row++) {
        if (!format->recognize)
            continue;
        /* Any text whose first line ends in a number would pass for that. */
        if (format == &folded_format && !refuse_unread_format(head, input, error))
            return NULL;
        if (format->recognize(head))
            return format;
        buffer_printf(&choices, "%s, ", format->name);
    }
    if (head_starts_with_any(head, "{")) {
        fail(error, "Check that the file is whole: `python3 -m json.tool FILE` shows a fault.",
             "is JSON, but malformed, or neither a .cpuprofile nor speedscope's");
        return NULL;
    }
    bool has_nul = memchr(head.bytes, 0, min_u64(head.size, 2));
    fail(error, NULL, "not a profile: no known format starts like the bytes at offset 0%s",
         has_nul ? " (if it is UTF-16 text, it lacks a byte-order mark: save it as UTF-8)" : "");
    fail_remedy(error,
                "Stackwell reads %splain or in gzip or zstd. See `stackwell convert --help`.",
                buffer_text(&choices));
    return NULL;
}

void describe_formats(struct buffer *text)
{
    for (const struct format *const *row = formats, *format; (format = *row); row++)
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
    for (const struct format *const *row = formats, *format; (format = *row); row++) {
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
