#include "convert/outputs.h"

#include <unistd.h>

static bool open_file(struct output *output, const struct file_owner *owner, struct error *error)
{
    struct output_file_options options = {.is_recording = output->format->is_recording,
                                          .owner = owner};
    output->file = output_file_open(output->name, &options, error);
    if (!output->file)
        return false;
    output->name = output->file->name;
    return !output->format->is_recording || !isatty(output->file->descriptor) ||
           fail_usage(error, "Name a file with -o, or redirect the output.",
                      "a recording is binary, and %s is a terminal", output->name);
}

static bool open_folder(struct output *output, const struct file_owner *owner, struct error *error)
{
    if (strcmp(output->name, "-") == 0)
        return fail_usage(error, "Name a folder with -o.",
                          "%s is a folder, and cannot go to standard output", output->format->name);
    output->folder = output_folder_open(output->name, output->format->recognize_part, owner, error);
    return output->folder;
}

static bool check_outside(const struct output *inner, const struct output *outer,
                          struct error *error)
{
    return !outer->folder || !output_place_of(inner) ||
           !output_place_covers(output_place_of(outer), output_place_of(inner)) ||
           fail_usage(error, "Give each output its own place.",
                      "the folder %s would replace the output %s", outer->name, inner->name);
}

static bool check_apart(const struct output *a, const struct output *b, struct error *error)
{
    if (a->folder || b->folder)
        return check_outside(a, b, error) && check_outside(b, a, error);
    return !output_files_collide(a->file, b->file) ||
           fail_usage(error, "Give each output its own name.", "%s is given twice", b->name);
}

static bool open_output(output_list *outputs, const char *path, const char *format_name,
                        const struct output_request *request, struct error *error)
{
    const struct format *format = format_for_output(path, format_name, error);
    if (!format)
        return false;
    vector_push(outputs,
                (struct output){.format = format, .name = path, .options = request->options});
    struct output *output = vector_last(outputs);
    if (!(format->recognize_part ? open_folder : open_file)(output, request->owner, error))
        return false;
    for (size_t i = 0; i + 1 < outputs->count; i++)
        if (!check_apart(&outputs->items[i], output, error))
            return false;
    return true;
}

bool output_list_open(output_list *outputs, const struct output_request *request,
                      struct error *error)
{
    vector_for_each (path, &request->paths)
        if (!open_output(outputs, *path, request->format, request, error))
            return false;
    if (request->extra_path && !open_output(outputs, request->extra_path, NULL, request, error))
        return false;
    return !request->ctf_folder || open_output(outputs, request->ctf_folder, "ctf", request, error);
}

void output_list_free(output_list *outputs)
{
    vector_for_each (output, outputs) {
        output_file_free(output->file);
        output_folder_free(output->folder);
    }
    vector_free(outputs);
}

bool output_list_check_spares(const output_list *outputs, const char *input, struct error *error)
{
    vector_for_each (output, outputs)
        if (input && output->file && !output_file_check_spares(output->file, input, error))
            return false;
    return true;
}

const struct output_place *output_place_of(const struct output *output)
{
    if (output->folder)
        return output_folder_place(output->folder);
    return output->file->in_place ? NULL : &output->file->place;
}

bool output_publish(struct output *output, enum run_outcome outcome, remark_list *warnings,
                    struct error *error)
{
    output->is_written = output->folder ? output_folder_publish(output->folder, outcome, error)
                                        : output_file_publish(output->file, outcome, error);
    const struct output_place *place = output_place_of(output);
    if (output->is_written && place && place->diversion)
        vector_push(warnings, copy_string(place->diversion));
    return output->is_written;
}

const char *output_location(const struct output *output)
{
    const struct output_place *place = output_place_of(output);
    return place && place->location ? place->location : output->name;
}
