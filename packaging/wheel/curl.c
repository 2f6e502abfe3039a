/*
 * The libcurl.so.4 of the manylinux wheel, for pushing and for libdebuginfod. All other functions
 * are those of the real library, which it links. That one looks for certificates at a single path
 * chosen when it was built, so this gives each new handle those of the machine that it runs on.
 */
#include <curl/curl.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *const system_authorities[] = {
    "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Arch */
    "/etc/pki/tls/certs/ca-bundle.crt",                  /* RHEL, Amazon Linux */
    "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora */
    "/etc/ssl/cert.pem",
};

/* Mozilla's list lies beside this library, for a machine that has none of its own. */
static const char *find_authorities(char path[PATH_MAX])
{
    for (size_t i = 0; i < sizeof system_authorities / sizeof *system_authorities; i++)
        if (access(system_authorities[i], F_OK) == 0)
            return system_authorities[i];
    Dl_info own;
    const char *slash = dladdr(system_authorities, &own) ? strrchr(own.dli_fname, '/') : NULL;
    if (!slash)
        return system_authorities[0];
    snprintf(path, PATH_MAX, "%.*s/cacert.pem", (int)(slash - own.dli_fname), own.dli_fname);
    return path;
}

CURL *curl_easy_init(void)
{
    __typeof__(curl_easy_init) *real = (__typeof__(real))dlsym(RTLD_NEXT, "curl_easy_init");
    CURL *handle = real ? real() : NULL;
    char path[PATH_MAX];
    if (handle)
        curl_easy_setopt(handle, CURLOPT_CAINFO, find_authorities(path));
    return handle;
}
