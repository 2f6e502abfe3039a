#include "formats/perf_script/frame_line.h"

#include "base/system.h"
#include "formats/perf_script/perf_script.h"
#include "formats/perf_script/words.h"
#include "io/line_reader.h"
#include "symbols/printed_names.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define UNKNOWN "[unknown]"
#define INLINED " (inlined)"

/* "+0x1f" */
static void cut_offset(char *text)
{
    char *plus = strrchr(text, '+');
    if (plus && plus > text && starts_with(plus, "+0x") && plus[3] &&
        !plus[3 + strspn(plus + 3, HEX_DIGITS)])
        *plus = '\0';
}

static char *last_occurrence(char *text, const char *wanted)
{
    char *last = NULL;
    for (char *next = text; (next = strstr(next, wanted)); next++)
        last = next;
    return last;
}

/* Both a symbol and a path can hold parentheses, and those of a path need not be balanced. */
static char *find_module(char *text)
{
    if (!ends_with(text, ")"))
        return NULL;
    char *open = opening_parenthesis(text, text + strlen(text) - 1);
    if (open && (open == text || !is_blank(open[-1])))
        open = NULL;
    if (open && strchr("/[", open[1]))
        return open;
    char *path = last_occurrence(text, " (/");
    if (path && (!open || path > open || !strchr(path, ')')[1] || strchr(path, ')') > open))
        return path + 1;
    return open;
}

static void undo_escaped_blanks(char *text)
{
    char *out = strchrnul(text, ESCAPED_BLANK[0]);
    for (const char *next = out; *next; out++) {
        bool is_escape = starts_with(next, ESCAPED_BLANK);
        *out = *(is_escape ? " " : next);
        next += is_escape ? strlen(ESCAPED_BLANK) : 1;
    }
    *out = '\0';
}

static char *cut_module(char *text)
{
    char *end = text + strlen(text);
    char *open = find_module(text);
    if (!open)
        return end;
    *open = end[-1] = '\0';
    char *module = open + 1;
    cut_offset(module);
    cut_suffix(module, " (deleted)");
    undo_escaped_blanks(module);
    return strcmp(module, UNKNOWN) == 0 || strcmp(module, "unknown") == 0 ? end : module;
}

bool is_marked_as_inlined(const char *line)
{
    size_t length = strlen(line);
    while (length && (is_blank(line[length - 1]) || line[length - 1] == '\r'))
        length--;
    return length >= strlen(INLINED) && starts_with(line + length - strlen(INLINED), INLINED);
}

bool starts_with_address(const char *line)
{
    uint64_t address;
    return word_as_hexadecimal(word_after(line), &address);
}

struct frame_line frame_line_parse(char *text)
{
    struct frame_line frame = {0};
    struct word address = word_after(text);
    word_as_hexadecimal(address, &frame.address);
    char *rest = text + (address.end - text);
    trim_end(rest);
    frame.module = cut_suffix(rest, INLINED) ? rest + strlen(rest) : cut_module(rest);
    trim_end(rest);
    frame.symbol = rest + strspn(rest, " \t");
    cut_offset(frame.symbol);
    if (strcmp(frame.symbol, UNKNOWN) == 0 || strcmp(frame.symbol, "unknown") == 0)
        frame.symbol += strlen(frame.symbol);
    if (starts_with(frame.symbol, GLOBAL_SCOPE "("))
        frame.symbol += strlen(GLOBAL_SCOPE);
    return frame;
}

void cut_after_frame(char *text)
{
    static const char *const labels[] = {" ABI:", " ilen:", " insn:", " IPC:", " => ", " 0x", "  "};
    for (size_t i = 0; i < COUNT_OF(labels); i++) {
        /* Inside a symbol or a path they are followed by the parenthesis that ends the module. */
        bool ends_frame = strcmp(labels[i], " => ") == 0;
        for (char *label = text; (label = strstr(label + 1, labels[i]));) {
            if (ends_frame || label[-1] == ')' || !strchr(label, ')')) {
                *label = '\0';
                break;
            }
        }
    }
    char *close = strrchr(text, ')');
    if (close && close[1] == ' ' && (strstr(text, " (/") || strstr(text, " ([")))
        close[1] = '\0';
}

/* The colon of ":12", followed by the end of the text or by a blank. */
static const char *find_line_number(const char *text)
{
    for (const char *colon = text; (colon = strchr(colon, ':')); colon++) {
        size_t digits = strspn(colon + 1, DIGITS "?");
        if (digits && (!colon[1 + digits] || colon[1 + digits] == ' '))
            return colon;
    }
    return NULL;
}

bool is_source_line(const char *line)
{
    if (!starts_with(line, "  ") || !line[2] || is_blank(line[2]))
        return false;
    /* Where it finds no line, perf prints "MODULE[ADDRESS]" or "SYMBOL+OFFSET". */
    const char *bracket = strrchr(line, '[');
    const char *plus = strrchr(line, '+');
    return find_line_number(line) ||
           (bracket && !is_blank(bracket[-1]) &&
            bracket[1 + strspn(bracket + 1, HEX_DIGITS)] == ']') ||
           (plus && plus[1] && !plus[1 + strspn(plus + 1, DIGITS)]);
}

struct source_line source_line_parse(char *text)
{
    trim_end(text);
    cut_suffix(text, INLINED);
    struct source_line source = {.file = text + strlen(text)};
    const char *colon = find_line_number(text);
    if (colon && !starts_with(text, "  ??:")) {
        source.line = (uint32_t)min_u64(strtoull(colon + 1, NULL, 10), UINT32_MAX);
        text[colon - text] = '\0';
        source.file = text + strspn(text, " ");
    }
    return source;
}
