#include "cli/options/readers.h"

bool apply_reader_option(struct reader_options *options, int option, const char *value)
{
    switch (option) {
    case OPTION_EXE:
        options->exe = value;
        return true;
    case OPTION_SYMFS:
        options->symfs = value;
        return true;
    case OPTION_KALLSYMS:
        options->kallsyms = value;
        return true;
    default:
        return false;
    }
}

void describe_reader_options(struct buffer *help)
{
    buffer_add_string(
        help,
        "  --exe PROGRAM       the program that a gmon.out, gperftools or pprof file is of\n"
        "  --symfs FOLDER      where the files of a perf.data are, under their recorded paths\n"
        "  --kallsyms FILE     the kernel symbols of a perf.data: a copy of /proc/kallsyms\n");
}
