/* The pages that are only read: help, information on the profile, and a command's output. */
#include "base/text.h"
#include "resolve/offline/stripped_hint.h"
#include "ui/browser/pages.h"
#include "ui/browser/terminal.h"
#include "ui/fields.h"

#include <string.h>

enum {
    FIELD_WIDTH = 11
};

static const char help[] =
    "Up Down PgUp PgDn Space Home End  move;  < >  scroll sideways\n"
    "1 to 5     functions, call tree, modules, processes, threads\n"
    "Enter +    expand or collapse callers and callees; in 3 to 5, zoom in\n"
    "Right Left expand; collapse, go to the parent, or zoom out\n"
    "e E C      expand this row fully; expand all; collapse all\n"
    "c          go to this function's own callers and callees\n"
    "a A        annotated source; instructions\n"
    "/          filter by function or module name\n"
    "s          sort by the next column\n"
    "t p        zoom to the thread, or process, where it has most time; again: out\n"
    "d k o      zoom to its module; to the kernel; to the stacks that hold it\n"
    "Esc        clear the filter, or zoom out\n"
    "Tab        next event;  Shift-Tab  previous\n"
    "w          all time, running time, waiting time\n"
    "I l        the interpreter's own frames; functions split by line\n"
    "y          hide or show your own Python code above the table\n"
    "i          information: the recording, its notes, and what to do about them\n"
    "q Ctrl-C   go back or quit; quit\n"
    "\n"
    "In source and instructions:\n"
    "Tab H      next line by cost; the hottest\n"
    "Enter      open what it calls, or follow a branch;  Left  back\n"
    "/ n N      search; next; previous\n"
    "\n"
    "Self is the time in a function itself, and Total includes what it calls. Shares are of what "
    "the zooms leave. A caller's row has the part of the function's time that came that way.\n";

static const char live_help[] = "f z        pause or resume; forget the samples so far\n"
                                "O          the output of the launched command\n";

static void add_events(struct buffer *text, const struct selection *selection)
{
    CLEANUP(buffer_free) struct buffer names = {0};
    for (type_id type = 0; type < selection->profile->types.count; type++)
        if (tally_of_type(selection->tally, type)->entries.count)
            buffer_printf(&names, "%s%s", names.size ? ", " : "",
                          selection->profile->types.items[type].name);
    add_field_at(text, FIELD_WIDTH, "Events:", buffer_text(&names));
}

static void add_information(struct buffer *text, const struct browser *browser)
{
    static const struct property fields[] = {
        {PROPERTY_COMMAND, "Command:"}, {PROPERTY_SAMPLER, "Sampler:"}, {PROPERTY_HOST, "Host:"},
        {PROPERTY_KERNEL, "Kernel:"},   {PROPERTY_CPUS, "CPUs:"},
    };
    const struct totals *totals = &browser->selection.totals;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        add_field_at(text, FIELD_WIDTH, fields[i].value,
                     profile_property(totals->profile, fields[i].key));
    add_events(text, &browser->selection);
    CLEANUP(buffer_free) struct buffer value = {0};
    if (totals->duration && !browser->live)
        add_field_at(text, FIELD_WIDTH, "Duration:", duration_text(totals->duration).text);
    describe_layers(&value, totals);
    add_field_at(text, FIELD_WIDTH, "Layers:", buffer_text(&value));
    value.size = 0;
    describe_trust(&value, totals);
    add_field_at(text, FIELD_WIDTH, "Trust:", buffer_text(&value));
    CLEANUP(remark_list_free) remark_list remarks = remarks_with_hint(totals);
    vector_for_each (remark, &remarks)
        add_field_at(text, FIELD_WIDTH, "Note:", *remark);
}

/* Colours are dropped, and a line that was rewritten, as by a progress bar, has its last form. */
static void add_output(struct buffer *text, const struct buffer *output)
{
    size_t line_start = text->size;
    for (size_t i = 0; i < output->size; i++) {
        char byte = output->bytes[i];
        bool has_next = i + 1 < output->size;
        if (byte == '\x1b' && has_next && output->bytes[i + 1] == '[') {
            for (i += 2; i < output->size && output->bytes[i] < '@' && output->bytes[i] >= ' ';)
                i++;
        } else if (byte == '\r') {
            text->size = has_next && output->bytes[i + 1] != '\n' ? line_start : text->size;
        } else {
            buffer_add_byte(text, byte && byte != '\t' ? (uint8_t)byte : ' ');
            line_start = byte == '\n' ? text->size : line_start;
        }
    }
}

struct text_line {
    const char *start;
    int size, indent;
};

typedef VECTOR(struct text_line) text_lines;

/* A width of 0 leaves the lines whole. The rest of a field is indented. */
static void break_lines(text_lines *lines, const char *text, int width)
{
    for (int indent = 0; *text;) {
        size_t size = strcspn(text, "\n");
        size_t fitting = width > indent ? text_prefix_size(text, (size_t)(width - indent)) : size;
        bool breaks = fitting < size;
        const char *space = breaks ? memrchr(text, ' ', fitting + 1) : NULL;
        if (breaks)
            size = space && space > text + FIELD_WIDTH ? (size_t)(space - text) : fitting;
        vector_push(lines, (struct text_line){text, (int)size, indent});
        bool is_field = indent || (size > FIELD_WIDTH && text[FIELD_WIDTH - 1] == ' ');
        indent = breaks && is_field && width > 3 * FIELD_WIDTH ? FIELD_WIDTH : 0;
        text += size + (text[size] == ' ' || text[size] == '\n');
    }
}

void text_page_open(struct browser *browser, enum text_kind kind)
{
    browser->text = (struct text_page){.kind = kind, .follows_end = kind == TEXT_OUTPUT};
}

void text_page_draw(struct browser *browser, const struct layout *layout)
{
    static const char *const headings[] = {
        [TEXT_HELP] = " Keys ", [TEXT_INFORMATION] = " Information ", [TEXT_OUTPUT] = " Output "};
    struct text_page *page = &browser->text;
    CLEANUP(buffer_free) struct buffer text = {0};
    if (page->kind == TEXT_HELP)
        buffer_printf(&text, "%s%s", browser->live ? live_help : "", help);
    else if (page->kind == TEXT_INFORMATION)
        add_information(&text, browser);
    else
        add_output(&text, &browser->live->output);
    text_lines lines = {0};
    break_lines(&lines, buffer_text(&text), page->kind == TEXT_OUTPUT ? 0 : layout->body.width - 1);

    struct area body = layout->body;
    body.top -= layout->titles_row >= 0;
    body.height += (layout->titles_row >= 0) + (layout->detail_row >= 0);
    page->scroller.height = body.height;
    page->last_top = lines.count - min_u64(lines.count, (size_t)body.height);
    size_t top =
        page->follows_end ? page->last_top : min_u64(page->scroller.cursor, page->last_top);
    page->scroller.cursor = top;
    for (int i = 0; i < body.height && top + (size_t)i < lines.count; i++) {
        const struct text_line *line = &lines.items[top + (size_t)i];
        struct pen pen = pen_at(body.top + i);
        pen.column = 1 + line->indent;
        pen.skip = page->scroller.shift;
        pen_printf(&pen, STYLE_PLAIN, "%.*s", line->size, line->start);
    }
    vector_free(&lines);
    if (layout->heading_row < 0)
        return;
    struct pen pen = pen_at(layout->heading_row);
    pen_write(&pen, STYLE_REVERSE | STYLE_BOLD, headings[page->kind]);
    pen_write(&pen, STYLE_DIM, top < page->last_top ? " more below" : "");
}

bool text_page_press(struct browser *browser, uint32_t key)
{
    struct text_page *page = &browser->text;
    if (key == 'q' || key == KEYS_ESCAPE || key == KEYS_LEFT || key == KEYS_ENTER ||
        key == KEYS_BACKSPACE) {
        page->kind = TEXT_NONE;
        return true;
    }
    if (!scroller_press(&page->scroller, key, page->last_top + 1))
        return false;
    page->follows_end = page->kind == TEXT_OUTPUT && page->scroller.cursor == page->last_top;
    return true;
}
