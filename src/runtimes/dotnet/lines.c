#include "runtimes/dotnet/lines.h"

#include "base/system.h"
#include "runtimes/dotnet/method_events.h"
#include "runtimes/jit/process.h"

/* Only code that can be freed is listed with its bytes. Any other's last entry is its fullest. */
static const struct jit_entry *relayed_entry(const struct jit_process *process,
                                             const struct code_sighting *sighting)
{
    const struct jit_piece *piece = sighting->piece;
    const struct jit_list *list = &process->relayed->list;
    const struct jit_entry *entry = jit_list_find(list, piece->start, UINT64_MAX);
    if (entry && entry->code_offset)
        entry = jit_list_find(list, piece->start, sighting->time);
    if (!entry || entry->start != piece->start)
        return NULL;
    CLEANUP(jit_name_free) struct jit_name name;
    jit_name_read(process->runtime, entry->name, &name);
    return strcmp(buffer_text(&name.name), piece->name.name.bytes) == 0 ? entry : NULL;
}

static bool awaits_map(struct cursor details)
{
    struct method_origin origin;
    AUTO_FREE il_map map = {0};
    return method_origin_read(details, &origin, &map) && !origin.is_precompiled && !map.count;
}

bool dotnet_add_lines(struct assemblies *assemblies, struct jit_process *process,
                      const struct code_sighting *sighting, bool may_come)
{
    struct jit_piece *piece = sighting->piece;
    /* Stubs and dynamic methods have none. */
    if (!piece->name.signature.size && !piece->name.variant.size)
        return true;
    if (sighting->path && ends_with(sighting->path, process->runtime->file_suffix)) {
        piece->lines = assemblies_describe_mapped(assemblies, sighting->path, sighting->bias,
                                                  piece->start, &piece->name);
        return true;
    }
    const struct jit_entry *entry = process->relayed ? relayed_entry(process, sighting) : NULL;
    if (!entry)
        return !may_come;
    CLEANUP(buffer_free) struct buffer bytes = jit_file_read_details(process->relayed, entry);
    struct cursor details = cursor_over(bytes.bytes, bytes.size);
    bool may_be_outdated = entry->code_offset && entry->attached != piece;
    if (may_come && (may_be_outdated || awaits_map(details)))
        return false;
    piece->lines = assemblies_describe(assemblies, details, &piece->name);
    return true;
}

struct location dotnet_locate(const struct code_sighting *sighting, const struct jit_piece *callee)
{
    const struct method_lines *lines = sighting->piece->lines;
    uint64_t offset = sighting->address - sighting->piece->start;
    struct source_line place =
        sighting->is_return
            ? method_lines_find_call(lines, offset, callee ? callee->name.name.bytes : NULL)
            : method_lines_find(lines, offset);
    return (struct location){.line = place.line, .file = place.file};
}
