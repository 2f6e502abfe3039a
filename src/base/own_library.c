#include "base/own_library.h"

#include "base/memory.h"
#include "base/system.h"

#include <stdlib.h>

char *own_library_find(const char *name, struct error *error)
{
    AUTO_FREE char *folder = realpath("/proc/self/exe", NULL);
    static const char *const places[] = {"", ("/../" LIBRARY_FOLDER), "/../lib"};
    for (size_t i = 0; folder && i < COUNT_OF(places); i++) {
        AUTO_FREE char *path = format_string("%.*s%s/%s", (int)(base_name(folder) - folder - 1),
                                             folder, places[i], name);
        AUTO_FREE char *found = realpath(path, NULL);
        if (found && !strchr(found, ':'))
            return TAKE(found);
        if (found) {
            fail(error, "Move Stackwell to another folder.",
                 "%s cannot be preloaded from a path with a colon", found);
            return NULL;
        }
    }
    fail(error, "Keep it beside the stackwell program, or install both with `cmake --install`.",
         "cannot find %s", name);
    return NULL;
}
