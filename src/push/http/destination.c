#include "push/http/destination.h"

#include "base/system.h"
#include "ui/messages.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <lzma.h>

#define EXAMPLE "For example: --push http://localhost:4040"

enum {
    AUTHORITIES_SIZE_MAX = 16 << 20
};

static bool is_loopback(const char *authority)
{
    AUTO_FREE char *host = format_string("%.*s", (int)strcspn(authority, ":/"), authority);
    struct in_addr address;
    return strcmp(host, "localhost") == 0 || starts_with(authority, "[::1]") ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}

/* What follows the colon in "http://user:password" is no port. */
static bool has_valid_port(const char *authority)
{
    const char *end = authority + strcspn(authority, "/");
    const char *host_end = *authority == '[' ? strchrnul(authority, ']') : authority;
    const char *colon = strchrnul(host_end, ':');
    return colon >= end || (colon + 1 + strspn(colon + 1, "0123456789") == end &&
                            strtoul(colon + 1, NULL, 10) <= UINT16_MAX);
}

/* The failures do not quote the URL, in case it holds a secret. */
static bool set_url(struct destination *destination, const char *url, struct error *error)
{
    if (!starts_with(url, "http://") && !starts_with(url, "https://"))
        return fail_usage(error, EXAMPLE,
                          "--push needs a URL that starts with http:// or https://");
    if (strchr(url, '@'))
        return fail_usage(error, "Set STACKWELL_PUSH_USER and STACKWELL_PUSH_PASSWORD instead.",
                          "the URL holds credentials, which every user could read with ps");
    if (strpbrk(url, "?#"))
        return fail_usage(error, "Give only the server's address, and labels with --label.",
                          "the URL has a query or a fragment");
    const char *authority = strstr(url, "//") + 2;
    if (!strcspn(authority, ":/"))
        return fail_usage(error, EXAMPLE, "the URL names no server");
    if (!has_valid_port(authority))
        return fail_usage(error, EXAMPLE, "the URL's port is not a number up to 65535");
    destination->is_loopback = is_loopback(authority);
    char *base = destination->url = copy_string(url);
    while (ends_with(base, "/"))
        base[strlen(base) - 1] = '\0';
    if (ends_with(base + (authority - url), "/ingest"))
        *strrchr(base, '/') = '\0';
    return true;
}

static bool read_authorities(struct buffer *authorities, const char *path, struct error *error)
{
    const char *remedy = "--push-ca takes a PEM file with the certificate of the server's CA.";
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 || !read_all(file, AUTHORITIES_SIZE_MAX, authorities))
        return fail_errno(error, remedy, "cannot read %s", path);
    return strstr(buffer_text(authorities), "CERTIFICATE-----") ||
           fail(error, remedy, "%s holds no certificate", path);
}

bool destination_load(struct destination *destination, const struct push_options *options,
                      struct error *error)
{
    if (!set_url(destination, options->url, error) ||
        !credentials_read(&destination->credentials, options->credentials_file, error))
        return false;
    bool has_tls = starts_with(destination->url, "https:");
    char *const *of = destination->credentials.of;
    if (!has_tls && !destination->is_loopback && (of[CREDENTIAL_PASSWORD] || of[CREDENTIAL_TOKEN]))
        print_warning("the credentials cross the network unencrypted; use an https:// URL");
    if (!has_tls && options->ca_file)
        return fail_usage(error, "Use an https:// URL.", "--push-ca has no effect without TLS");
    const char *ca_file = options->ca_file ? options->ca_file : getenv("SSL_CERT_FILE");
    return !has_tls || !ca_file || read_authorities(&destination->authorities, ca_file, error);
}

void destination_free(struct destination *destination)
{
    free(destination->url);
    credentials_free(&destination->credentials);
    buffer_free(&destination->authorities);
}

uint64_t destination_key(const struct destination *destination)
{
    const char *user = destination->credentials.of[CREDENTIAL_USER];
    const char *tenant = destination->credentials.of[CREDENTIAL_TENANT];
    AUTO_FREE char *text =
        format_string("%s\n%s\n%s", destination->url, user ? user : "", tenant ? tenant : "");
    return lzma_crc64((const uint8_t *)text, strlen(text), 0);
}
