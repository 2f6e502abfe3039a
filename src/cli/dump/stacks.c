#include "cli/dump/stacks.h"

#include "base/system.h"
#include "base/text.h"

/* They stand under the frame's name. */
enum {
    VARIABLE_INDENT = 12
};

static void add_frame(struct buffer *out, int indent, const struct profile *profile,
                      const struct caption *frame)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    const struct function *function = &profile->functions.items[frame->function];
    const char *module = profile->modules.items[function->module].name;
    if (code_is_interpreted(function->kind) && *frame->file)
        buffer_printf(&text, frame->line ? "%s (%s:%u)" : "%s (%s)", frame->name, frame->file,
                      frame->line);
    else
        describe_name_and_line(&text, frame);
    if (*module && !starts_with(function->name, module))
        buffer_printf(&text, " in %s", module);
    buffer_printf(out, "%*s%-7s ", indent, "", function->gap ? "" : code_kind_name(function->kind));
    buffer_add_printable(out, buffer_text(&text));
    buffer_add_string(out, frame->inlined ? " [inlined]\n" : "\n");
}

static const python_variable_list *variables_of(struct shown_stack shown,
                                                const struct caption *frame, size_t *position)
{
    static const python_variable_list none;
    return stack_locals_next(shown.locals, position, frame->function, frame->line) ?: &none;
}

void stack_add_text(struct buffer *out, int indent, struct shown_stack shown)
{
    size_t position = 0;
    for (path_id path = caption_paths_find(shown.paths, shown.stack); path;
         path = shown.paths->paths.items[path].caller) {
        const struct caption *frame =
            &shown.paths->captions.items[shown.paths->paths.items[path].caption];
        add_frame(out, indent, shown.paths->profile, frame);
        const python_variable_list *variables = variables_of(shown, frame, &position);
        vector_for_each (variable, variables) {
            buffer_printf(out, "%*s", indent + VARIABLE_INDENT, "");
            buffer_add_printable(out, variable->name);
            buffer_add_string(out, " = ");
            buffer_add_printable(out, variable->value);
            buffer_add_string(out, variable->is_argument ? "  (argument)\n" : "\n");
        }
    }
}

static void add_json_variables(struct json *json, const python_variable_list *variables)
{
    if (!variables->count)
        return;
    json_array(json, "locals");
    vector_for_each (variable, variables) {
        json_object(json, NULL);
        json_text(json, "name", variable->name);
        json_text(json, "value", variable->value);
        json_bool(json, "argument", variable->is_argument);
        json_end(json);
    }
    json_end(json);
}

void stack_add_json(struct json *json, struct shown_stack shown)
{
    size_t position = 0;
    json_rows(json, "frames");
    for (path_id path = caption_paths_find(shown.paths, shown.stack); path;
         path = shown.paths->paths.items[path].caller) {
        const struct caption *frame =
            &shown.paths->captions.items[shown.paths->paths.items[path].caption];
        const struct function *function = &shown.paths->profile->functions.items[frame->function];
        json_object(json, NULL);
        json_text(json, "name", frame->name);
        json_text(json, "module", base_name(function_origin(shown.paths->profile, function)));
        json_text(json, "kind", code_kind_name(function->kind));
        json_text(json, "file", frame->file);
        json_number(json, "line", frame->line);
        add_json_variables(json, variables_of(shown, frame, &position));
        json_end(json);
    }
    json_end(json);
}
