#include "io/temporary_file.h"

#include "base/system.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int temporary_file_open(struct error *error)
{
    AUTO_FREE char *path = format_string("%s/stackwell-XXXXXX", temporary_folder());
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        fail_errno(error, "Set TMPDIR to a folder that you can write to.",
                   "cannot make a temporary file in %s", temporary_folder());
    else
        unlink(path);
    return descriptor;
}
