/* The options that tell readers where the binaries of a profile are. */
#include "cli/options/groups.h"
#include "formats/format.h"

const struct option_row binary_options[] = {
    {"--exe PROGRAM", "the program that a gmon.out, gperftools or pprof file is of",
     INTO(struct reader_options, exe)},
    {"--symfs FOLDER", "where the files of a perf.data are, under their recorded paths",
     INTO(struct reader_options, symfs)},
    {"--kallsyms FILE", "the kernel symbols of a perf.data: a copy of /proc/kallsyms",
     INTO(struct reader_options, kallsyms)},
    {0},
};
