#include "formats/unread.h"

#include "base/text.h"
#include "io/json_reader.h"
#include "io/line_reader.h"

#include <fnmatch.h>

#define FILE_MARK "FILE"
#define THEN_REPORT " | stackwell report -`."
#define NOT_THE_PROFILE "Name the profile that it was made from."
#define BY_SPEEDSCOPE "Open it in speedscope, and give Stackwell the file that Export saves."
#define BY_PPROF "Convert it: `pprof -proto PROGRAM FILE" THEN_REPORT

enum {
    TEXT_SIZE_MAX = 8192 /* that is looked at */
};

/* One of the first three tells it. */
static const struct unread_format {
    const char *magic;     /* a pattern for the first bytes, up to a NUL */
    const char *json_path; /* of an array */
    const char *pattern;   /* for the start of a text, with a newline before it */
    const char *what, *remedy;
} unread_formats[] = {
    {"\3757zXZ", .what = "compressed with xz", "Unpack it: `xz -dc FILE" THEN_REPORT},
    {"BZh[1-9]1AY&SY*", .what = "compressed with bzip2", "Unpack it: `bzip2 -dc FILE" THEN_REPORT},
    {"\4\"M\30*", .what = "compressed with lz4, as a capture of memray is",
     "For memray: `memray transform speedscope FILE`. Else `lz4 -dc FILE" THEN_REPORT},
    {"PK\3\4*", .what = "a zip archive", "Unpack it: `unzip FILE`."},
    {"\177ELF*", .what = "a program or a core dump",
     "Profile a program with `stackwell record -- FILE`, or give it to --exe."},
    {"FLR", .what = "a Java Flight Recorder (JFR) file",
     "Convert it with async-profiler: `jfrconv -o collapsed FILE out.folded`."},
    {"MOJ[\1-\10]*", .what = "Austin's binary MOJO", "Convert it: `mojo2austin FILE out.austin`."},
    {"memray", .what = "a capture of memray", "Convert it: `memray transform speedscope FILE`."},
    {"HCAT[\1-\10]", .what = "a binary profile of Python's profiling.sampling",
     "Convert it: `python -m profiling.sampling replay --collapsed -o out.folded FILE`."},

    {.json_path = "head.children",
     .what = "a V8 heap profile, or a .cpuprofile of before 2016",
     BY_SPEEDSCOPE},
    {.json_path = "traceEvents", .what = "a Chrome trace", BY_SPEEDSCOPE},
    {.json_path = "meta.categories",
     .what = "a profile of the Firefox Profiler or samply",
     "Record with `stackwell record` or `perf record`, or open it at profiler.firefox.com."},
    {.json_path = "frame_records",
     .what = "a session of pyinstrument",
     "Convert it: `pyinstrument --load FILE -r speedscope" THEN_REPORT},
    {.json_path = "root_frame.children",
     .what = "the JSON report of pyinstrument",
     "Run it again: `pyinstrument -r speedscope -o out.json SCRIPT`."},
    {.pattern = "\n[[]*{*\"ph\"*:*", .what = "a Chrome trace", BY_SPEEDSCOPE},

    {.pattern = "\nAttach[ie]* [0-9]* probe*",
     .what = "the output of bpftrace",
     "Fold it with FlameGraph: `stackcollapse-bpftrace.pl FILE" THEN_REPORT},
    {.pattern = "*\n@*[[]*\n    *\n]: [0-9]*",
     .what = "the output of bpftrace",
     "Fold it with FlameGraph: `stackcollapse-bpftrace.pl FILE" THEN_REPORT},
    {.pattern = "*\n              *`*\n             *[0-9]\n*",
     .what = "the stacks of DTrace",
     "Fold them with FlameGraph: `stackcollapse.pl FILE" THEN_REPORT},
    {.pattern = "*\nFull thread dump *",
     .what = "the output of jstack",
     "Fold it with FlameGraph: `stackcollapse-jstack.pl FILE" THEN_REPORT},
    {.pattern = "\nheap profile: *@ *",
     .what = "a heap profile of gperftools or Go, as text",
     BY_PPROF},
    {.pattern = "\nheap_v2/[0-9]*",
     .what = "a heap profile of jemalloc",
     "Fold it: `jeprof --collapsed PROGRAM FILE" THEN_REPORT},
    {.pattern = "\n--- *\ncycles/second*",
     .what = "a contention profile of pprof, as text",
     BY_PPROF},
    {.pattern = "\n[a-z]* profile: total [0-9]*\n[0-9]* @ 0x*",
     .what = "a profile of Go, as text",
     "Fetch it without ?debug=1."},
    {.pattern = "\ndesc: *\ncmd: *\ntime_unit: *",
     .what = "a file of Valgrind's massif",
     "Run massif with --xtree-memory=full, which writes the callgrind format."},
    {.pattern = "\nv [0-9a-f]* [0-9]*\n[Xx] *",
     .what = "a file of heaptrack",
     "Fold it: `heaptrack_print -F out.folded FILE`."},
    {.pattern = "\nv8-version,*",
     .what = "V8's log, from `node --prof`",
     "Run it again with `node --cpu-prof`, or under `stackwell record`."},
    {.pattern = "*\n   ncalls  tottime  percall  cumtime*",
     .what = "the table that cProfile prints",
     "Save the profile itself: `python -m cProfile -o out.prof SCRIPT`."},
    {.pattern = "\n#*\n# *Overhead  *",
     .what = "the table that `perf report` prints",
     "Name its perf.data."},
    {.pattern = "\nFlat profile:*",
     .what = "the table that gprof prints",
     "Name its gmon.out, with --exe PROGRAM."},
    {.pattern = "\n<![Dd][Oo][Cc][Tt][Yy][Pp][Ee] *", .what = "an HTML page", NOT_THE_PROFILE},
    {.pattern = "\n<[?s][xv][mg][l ]*", .what = "an SVG image, or other XML", NOT_THE_PROFILE},
    {.pattern = "\ndigraph *{*", .what = "a graph for Graphviz", NOT_THE_PROFILE},
};

static bool is_in_format(const struct unread_format *format, struct cursor head, const char *text)
{
    if (format->json_path)
        return json_head_has(head, &(struct json_place){format->json_path, JSON_ARRAY}, 1);
    if (format->pattern)
        return fnmatch(format->pattern, text, 0) == 0;
    char start[16] = "";
    memcpy(start, head.bytes, min_u64(head.size, sizeof start - 1));
    return fnmatch(format->magic, start, 0) == 0;
}

bool refuse_unread_format(struct cursor head, const struct input *input, struct error *error)
{
    AUTO_FREE char *start = text_of_head(cursor_from(&head, head.origin, TEXT_SIZE_MAX));
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_add_byte(&text, '\n');
    for (const char *next = start; next && *next; next++)
        if (*next != '\r')
            buffer_add_byte(&text, (uint8_t)*next);
    for (size_t i = 0; i < COUNT_OF(unread_formats); i++) {
        const struct unread_format *format = &unread_formats[i];
        if (!is_in_format(format, head, buffer_text(&text)))
            continue;
        CLEANUP(buffer_free) struct buffer remedy = {0};
        const char *rest = format->remedy;
        for (const char *mark; input->file_size && (mark = strstr(rest, FILE_MARK));
             rest = mark + strlen(FILE_MARK)) {
            buffer_add(&remedy, rest, (size_t)(mark - rest));
            buffer_add_printable_shell_word(&remedy, input->name);
        }
        buffer_add_string(&remedy, rest);
        return fail(error, buffer_text(&remedy), "is %s, which Stackwell does not read",
                    format->what);
    }
    return true;
}
