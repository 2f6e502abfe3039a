#include "formats/gperftools/symbols.h"

#include "base/system.h"
#include "io/line_reader.h"
#include "runtimes/runtime.h"
#include "symbols/printed_names.h"

#define FIRST_LINE "--- symbol"
#define PROGRAM_KEY "binary="

bool starts_with_symbols(struct cursor head)
{
    const char *start = cursor_bytes(&head, strlen(FIRST_LINE));
    uint8_t next = cursor_u8(&head);
    return start && starts_with(start, FIRST_LINE) && (next == '\n' || next == '\r');
}

/* Like strsep() at "--", but for that of an operator. */
static char *next_name(char **rest)
{
    char *name = *rest;
    char *end = strstr(name, "--");
    size_t length = strlen("operator");
    if (end && (size_t)(end - name) >= length && starts_with(end - length, "operator"))
        end = strstr(end + 2, "--");
    *rest = end ? end + 2 : NULL;
    if (end)
        *end = '\0';
    return name;
}

/* google-pprof tells namesakes apart in this way: "parse<0000000000001159>". */
static struct name_parts parts_of(struct string_pool *pool, char *name)
{
    char *open = strrchr(name, '<');
    size_t digits = open ? strspn(open + 1, "0123456789abcdef") : 0;
    if ((digits != 8 && digits != 16) || open[1] != '0' || strcmp(open + 1 + digits, ">") != 0)
        return printed_name_parts(pool, name);
    *open = open[1 + digits] = '\0';
    struct name_parts parts = printed_name_parts(pool, name);
    parts.variant = name_variant_of_hash(pool, open + 1 + digits - 8);
    return parts;
}

static void add_symbol(struct symbol_section *section, struct profile *profile, char *line)
{
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);
    AUTO_FREE VECTOR(struct location) locations = {0};
    for (rest += strspn(rest, " \t"); rest;) {
        struct function function = {0};
        function_set_name(&function, parts_of(profile->strings, next_name(&rest)));
        if (!*function.name)
            continue;
        function_id added = runtimes_add_function(profile, function, 0, (struct native_context){0});
        vector_push(&locations, (struct location){.function = added});
    }
    struct frame frame = {.locations = locations.items,
                          .location_count = (uint32_t)locations.count};
    if (locations.count)
        map_insert(&section->frames, address)->number = profile_add_frame(profile, &frame);
}

bool symbol_section_read(struct symbol_section *section, struct reading *reading,
                         struct error *error)
{
    CLEANUP(line_reader_free)
    struct line_reader lines = {reading->input, .encoding = ENCODING_UTF8, .line_end = '\n'};
    char *line;
    while ((line = line_reader_next(&lines, error)) &&
           (lines.number == 1 || !starts_with(line, "--- "))) {
        if (starts_with(line, PROGRAM_KEY))
            section->program =
                profile_intern(reading->profile, base_name(line + strlen(PROGRAM_KEY)));
        else if (starts_with(line, "0x"))
            add_symbol(section, reading->profile, line);
    }
    if (lines.failed)
        return false;
    if (!line)
        return fail(error, "Check that the file is whole.", "no profile follows the symbols");
    return strcmp(line, "--- profile") == 0 ||
           fail(error, "Fold it: `google-pprof --collapsed FILE | stackwell report -`.",
                "the symbols are followed by a section '%.40s', and not by a CPU profile", line);
}
