#include "push/http/curl_library.h"

#include <dlfcn.h>

#define REMEDY "Install libcurl 7.66 or later. On Debian: apt-get install libcurl4"

bool curl_library_load(struct curl_library *curl, struct error *error)
{
    if (STACKWELL_STATIC)
        return fail(error,
                    "Record to a file, and run `stackwell convert --push` on another machine.",
                    "this static program cannot load libcurl, so it cannot push");
    void *handle = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        fail(error, REMEDY, "pushing needs libcurl: %s", dlerror());
        handle = dlopen("libcurl-gnutls.so.4", RTLD_NOW | RTLD_LOCAL);
    }
    if (!handle)
        return false;
    bool complete = true;
#define LOAD(name)                                                                                 \
    curl->name = (__typeof__(curl->name))dlsym(handle, "curl_" #name);                             \
    complete &= curl->name != NULL;
    CURL_FUNCTIONS(LOAD)
#undef LOAD
    if (!complete)
        return fail(error, REMEDY, "this machine's libcurl is too old for pushing");
    return curl->global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ||
           fail(error, REMEDY, "libcurl does not start");
}
