/* libcurl, loaded on demand: it and its TLS library would slow the start of every command. */
#pragma once

#include "base/error.h"

/* Its checking macros would not see calls through pointers anyway. */
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#define CURL_FUNCTIONS(each)                                                                       \
    each(global_init) each(easy_init) each(easy_cleanup) each(easy_setopt) each(easy_getinfo)      \
        each(easy_strerror) each(easy_escape) each(free) each(slist_append) each(slist_free_all)   \
            each(multi_init) each(multi_cleanup) each(multi_add_handle) each(multi_remove_handle)  \
                each(multi_perform) each(multi_poll) each(multi_info_read)

struct curl_library {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    CURL_FUNCTIONS(DECLARE)
#undef DECLARE
};

bool curl_library_load(struct curl_library *curl, struct error *error);
