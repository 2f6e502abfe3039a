#include "formats/outputs.h"

#include <unistd.h>

static bool open_output(output_list *outputs, const char *path,
                        const struct output_request *request, struct error *error)
{
    const struct format *format = format_for_output(path, request->format, error);
    if (!format)
        return false;
    struct output_file_options options = {format->is_recording, request->owner};
    struct output_file *file = output_file_open(path, &options, error);
    if (!file)
        return false;
    vector_push(outputs, (struct output){format, file});
    if (format->is_recording && isatty(file->descriptor))
        return fail_usage(error, "Name a file with -o, or redirect the output.",
                          "a recording is binary, and %s is a terminal", file->name);
    for (size_t i = 0; i + 1 < outputs->count; i++)
        if (output_files_collide(outputs->items[i].file, file))
            return fail_usage(error, "Give each output its own name.", "%s is given twice",
                              file->name);
    return true;
}

bool output_list_open(output_list *outputs, const struct output_request *request,
                      struct error *error)
{
    for (size_t i = 0; i < request->count; i++)
        if (!open_output(outputs, request->paths[i], request, error))
            return false;
    return true;
}

void output_list_free(output_list *outputs)
{
    vector_for_each (output, outputs)
        output_file_free(output->file);
    vector_free(outputs);
}
