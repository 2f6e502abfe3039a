/* The options that name files: the outputs, and the binaries that a profile refers to. */
#include "cli/options/groups.h"
#include "convert/outputs.h"

const struct option_row binary_options[] = {
    {"--exe PROGRAM", "the program that a gmon.out, gperftools or pprof file is of",
     INTO(struct reader_options, exe)},
    {"--symfs FOLDER", "where the files of a perf.data are, under their recorded paths",
     INTO(struct reader_options, symfs)},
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
