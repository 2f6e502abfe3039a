/* The options that name files: the outputs, and the binaries that a profile refers to. */
#include "cli/options/groups.h"
#include "convert/outputs.h"
#include "symbols/elf/debug_file.h"

#define SYMFS_SYNTAX "--symfs FOLDER"

static bool search_in(void *settings, const char *folder, struct error *error)
{
    (void)settings;
    return debug_file_search_in(folder) ||
           fail_errno(error, "Give --symfs the folder that stands for the recorded machine's root.",
                      "cannot open the folder %s", folder);
}

static bool read_symfs(void *settings, const char *folder, struct error *error)
{
    ((struct reader_options *)settings)->symfs = folder;
    return search_in(settings, folder, error);
}

const struct option_row symfs_option[] = {
    {SYMFS_SYNTAX, "look for debug files and unstripped copies here too", READ_BY(search_in)},
    {0},
};

const struct option_row binary_options[] = {
    {"--exe PROGRAM", "the program that a gmon.out, gperftools or pprof file is of",
     INTO(struct reader_options, exe)},
    {SYMFS_SYNTAX, "where the binaries or their debug files are, under their recorded paths",
     READ_BY(read_symfs)},
    {"--kallsyms FILE", "the kernel symbols of a perf.data: a copy of /proc/kallsyms",
     INTO(struct reader_options, kallsyms)},
    {0},
};

const struct option_row output_options[] = {
    {"-o, --output OUT", "where to write; the ending picks the format; may be repeated",
     INTO(struct output_request, paths)},
    {"--to FORMAT", "the format, whatever the ending", INTO(struct output_request, format)},
    {"--no-source", "leave source and machine code out of recordings and pages",
     INTO(struct output_request, options.no_source)},
    {0},
};
