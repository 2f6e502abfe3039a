#include "cli/doctor/findings.h"

#include "base/text.h"
#include "io/json.h"

enum {
    NAME_WIDTH = 13,
    VERDICT_WIDTH = 5,
    INDENT = 2 + NAME_WIDTH + VERDICT_WIDTH,
    TEXT_WIDTH = 100 - INDENT,
};

static void free_each(struct finding *findings, size_t count)
{
    for (struct finding *finding = findings; finding < findings + count; finding++) {
        free(finding->summary);
        remark_list_free(&finding->notes);
        remark_list_free(&finding->commands);
    }
}

void findings_free(struct findings *findings)
{
    free_each(findings->samplers, SAMPLER_KIND_COUNT);
    free_each(findings->features, FEATURE_COUNT);
}

void finding_fail(struct finding *finding, const struct error *error)
{
    finding->works = false;
    finding->summary = copy_string(error->cause);
    if (*error->remedy)
        vector_push(&finding->notes, copy_string(error->remedy));
}

/* Where to break a line that is too long: before a command if there is one, to keep that whole. */
static const char *break_in(const char *words)
{
    if (strlen(words) <= TEXT_WIDTH)
        return NULL;
    const char *command = strstr(words, ": sudo ");
    if (command && command - words < TEXT_WIDTH)
        return command + 1;
    return memrchr(words, ' ', TEXT_WIDTH + 1);
}

static void add_wrapped(struct buffer *text, const char *words)
{
    for (const char *space; (space = break_in(words)); words = space + 1) {
        AUTO_FREE char *line = format_string("%.*s", (int)(space - words), words);
        buffer_add_printable(text, line);
        buffer_printf(text, "\n%*s", INDENT, "");
    }
    buffer_add_printable(text, words);
    buffer_add_byte(text, '\n');
}

static void add_rows(struct buffer *text, const char *title, const struct finding *findings,
                     size_t count)
{
    buffer_printf(text, "%s\n", title);
    for (const struct finding *finding = findings; finding < findings + count; finding++) {
        buffer_printf(text, "  %-*s%-*s", NAME_WIDTH, finding->name, VERDICT_WIDTH,
                      finding->works ? "yes" : "no");
        add_wrapped(text, finding->summary);
        vector_for_each (note, &finding->notes) {
            buffer_printf(text, "%*s", INDENT, "");
            add_wrapped(text, *note);
        }
        vector_for_each (command, &finding->commands) {
            buffer_printf(text, "%*s$ ", INDENT, command > finding->commands.items ? "or " : "");
            buffer_add_printable(text, *command);
            buffer_add_byte(text, '\n');
        }
    }
    buffer_add_byte(text, '\n');
}

void findings_add_text(struct buffer *text, const struct findings *findings)
{
    add_rows(text, "Samplers", findings->samplers, SAMPLER_KIND_COUNT);
    add_rows(text, "Features", findings->features, FEATURE_COUNT);
    const char *python = findings->python_choice;
    const char *native = findings->native_choice;
    if (!python && !native)
        buffer_add_string(text, "`stackwell record` would not work here by itself.\n");
    else if (python == native)
        buffer_printf(text, "`stackwell record` would use %s.\n", python);
    else
        buffer_printf(text, "`stackwell record` would use %s for Python, and %s otherwise.\n",
                      python ? python : "nothing", native ? native : "nothing");
}

static void add_json_lines(struct json *json, const char *key, const remark_list *lines)
{
    json_array(json, key);
    vector_for_each (line, lines)
        json_text(json, NULL, *line);
    json_end(json);
}

static void add_json_group(struct json *json, const char *key, const struct finding *findings,
                           size_t count)
{
    json_object(json, key);
    json_break_lines(json);
    for (const struct finding *finding = findings; finding < findings + count; finding++) {
        json_object(json, finding->name);
        json_bool(json, "works", finding->works);
        json_text(json, "summary", finding->summary);
        add_json_lines(json, "notes", &finding->notes);
        add_json_lines(json, "commands", &finding->commands);
        json_end(json);
    }
    json_end(json);
}

void findings_add_json(struct buffer *out, const struct findings *findings)
{
    struct json *json = &(struct json){.out = out};
    json_object(json, NULL);
    json_break_lines(json);
    add_json_group(json, "samplers", findings->samplers, SAMPLER_KIND_COUNT);
    add_json_group(json, "features", findings->features, FEATURE_COUNT);
    json_object(json, "record");
    json_text(json, "python", findings->python_choice);
    json_text(json, "native", findings->native_choice);
    json_end(json);
    json_finish(json);
}
