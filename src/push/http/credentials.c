#include "push/http/credentials.h"

#include "base/system.h"
#include "base/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define PREFIX "STACKWELL_PUSH_"
#define SYNTAX                                                                                     \
    "Each line is NAME=VALUE, for " PREFIX "USER, " PREFIX "PASSWORD, " PREFIX "TOKEN or " PREFIX  \
    "TENANT."
#define BLANKS " \t"
#define BASIC_SCHEME "Basic "
#define BASE64 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="

enum {
    FILE_SIZE_MAX = 64 << 10
};

static const char *const names[CREDENTIAL_COUNT] = {
    [CREDENTIAL_USER] = PREFIX "USER",
    [CREDENTIAL_PASSWORD] = PREFIX "PASSWORD",
    [CREDENTIAL_TOKEN] = PREFIX "TOKEN",
    [CREDENTIAL_TENANT] = PREFIX "TENANT",
};

/* CREDENTIAL_COUNT if "NAME=VALUE" sets none. */
static enum credential credential_set_by(const char *assignment)
{
    enum credential kind = 0;
    while (kind < CREDENTIAL_COUNT &&
           !(starts_with(assignment, names[kind]) && assignment[strlen(names[kind])] == '='))
        kind++;
    return kind;
}

static void set(struct credentials *credentials, enum credential kind, const char *value)
{
    free(credentials->of[kind]);
    credentials->of[kind] = value && *value ? copy_string(value) : NULL;
}

static char *trim(char *text)
{
    size_t size = strlen(text);
    while (size && isspace((unsigned char)text[size - 1]))
        text[--size] = '\0';
    return text + strspn(text, BLANKS);
}

/* As in a shell, a comment starts at a # after a space. NULL if the quotes are wrong. */
static char *value_in(char *text)
{
    char *value = text + strspn(text, BLANKS);
    if (*value == '"' || *value == '\'') {
        char *closing = strchr(value + 1, *value);
        size_t blanks = closing ? strspn(closing + 1, BLANKS) : 0;
        if (!closing || (closing[1] && !(blanks && closing[1 + blanks] == '#')))
            return NULL;
        *closing = '\0';
        return value + 1;
    }
    for (char *next = text; *next; next++)
        if (strchr(BLANKS, *next) && next[1] == '#')
            next[1] = '\0';
    return trim(text);
}

/* `seen` has a bit for each credential that a line has named. No failure quotes the line. */
static bool parse_line(struct credentials *credentials, char *line, unsigned number, unsigned *seen,
                       struct error *error)
{
    if (starts_with(line, "export "))
        line = trim(line + strlen("export "));
    enum credential kind = credential_set_by(line);
    if (kind == CREDENTIAL_COUNT)
        return fail(error, SYNTAX, "line %u sets no credential", number);
    if (*seen & 1U << kind)
        return fail(error, "Remove one of them.", "line %u sets %s again", number, names[kind]);
    *seen |= 1U << kind;
    const char *value = value_in(strchr(line, '=') + 1);
    set(credentials, kind, value);
    return value || fail(error, "Put the whole value in quotes of a kind that it does not hold.",
                         "line %u has a quote that does not enclose the value", number);
}

static bool parse_file(struct credentials *credentials, struct buffer *contents,
                       struct error *error)
{
    char *text = buffer_text(contents);
    if (strlen(text) != contents->size)
        return fail(error, "Save it as UTF-8.", "is not plain text");
    AUTO_FREE line_texts lines = split_lines(text);
    unsigned seen = 0;
    for (unsigned number = 1; number <= lines.count; number++) {
        char *line = trim(lines.items[number - 1]);
        if (*line && *line != '#' && !parse_line(credentials, line, number, &seen, error))
            return false;
    }
    /* As from a template whose secret was never filled in. */
    char *const *of = credentials->of;
    bool names_secret = seen & (1U << CREDENTIAL_PASSWORD | 1U << CREDENTIAL_TOKEN);
    if (names_secret && !of[CREDENTIAL_PASSWORD] && !of[CREDENTIAL_TOKEN])
        return fail(error, "Fill it in, or remove its line.", "the password or token is empty");
    for (enum credential kind = 0; kind < CREDENTIAL_COUNT; kind++)
        if (of[kind])
            return true;
    return fail(error, SYNTAX, "holds no credential");
}

static bool read_from_file(struct credentials *credentials, const char *path, struct error *error)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 || !read_all(file, FILE_SIZE_MAX, &text))
        return fail_errno(error, "Check the path after --push-credentials.", "cannot read %s",
                          path);
    return parse_file(credentials, &text, error) || fail_within(error, "%s", path);
}

static bool check(char *const *of, struct error *error)
{
    /* A line break would start another header. */
    for (enum credential kind = 0; kind < CREDENTIAL_COUNT; kind++)
        for (const char *next = of[kind]; next && *next; next++)
            if (iscntrl((unsigned char)*next))
                return fail(error, "Remove it.", "%s holds a line break or a control character",
                            names[kind]);
    if (of[CREDENTIAL_TOKEN] && strchr(of[CREDENTIAL_TOKEN], ' '))
        return fail(error, "Give the token alone, without \"Bearer\".",
                    PREFIX "TOKEN holds a space");
    /* The server would take the rest for the start of the password. */
    if (of[CREDENTIAL_USER] && strchr(of[CREDENTIAL_USER], ':'))
        return fail(error, "Put the password in " PREFIX "PASSWORD.", PREFIX "USER holds a colon");
    if (of[CREDENTIAL_TOKEN] && (of[CREDENTIAL_USER] || of[CREDENTIAL_PASSWORD]))
        return fail(error, "Set either. For Grafana Cloud, the token is the password.",
                    "both " PREFIX "TOKEN and a user or a password are set");
    return !of[CREDENTIAL_USER] == !of[CREDENTIAL_PASSWORD] ||
           fail(error, "Set both. A bearer token goes in " PREFIX "TOKEN.",
                "only one of " PREFIX "USER and " PREFIX "PASSWORD is set");
}

bool credentials_read(struct credentials *credentials, const char *path, struct error *error)
{
    for (enum credential kind = 0; !path && kind < CREDENTIAL_COUNT; kind++)
        set(credentials, kind, getenv(names[kind]));
    return (!path || read_from_file(credentials, path, error)) && check(credentials->of, error);
}

void credentials_free(struct credentials *credentials)
{
    for (enum credential kind = 0; kind < CREDENTIAL_COUNT; kind++)
        free(TAKE(credentials->of[kind]));
}

void credentials_wipe_environment(void)
{
    for (char **variable = environ; variable && *variable; variable++) {
        if (credential_set_by(*variable) == CREDENTIAL_COUNT)
            continue;
        char *value = strchr(*variable, '=') + 1;
        explicit_bzero(value, strlen(value));
    }
    for (enum credential kind = 0; kind < CREDENTIAL_COUNT; kind++)
        unsetenv(names[kind]);
}

/* A short name of a user or a tenant is also found inside other words, which it does not betray. */
static bool is_whole_word(const char *text, const char *found, size_t size)
{
    return (found == text || !isalnum((unsigned char)found[-1])) &&
           !isalnum((unsigned char)found[size]);
}

void credentials_blot_out(const struct credentials *credentials, char *text)
{
    for (char *next = text; (next = strstr(next, BASIC_SCHEME));) {
        next += strlen(BASIC_SCHEME);
        memset(next, '*', strspn(next, BASE64));
    }
    /* The secrets go first, since they may contain a name. */
    static const enum credential order[] = {CREDENTIAL_PASSWORD, CREDENTIAL_TOKEN, CREDENTIAL_USER,
                                            CREDENTIAL_TENANT};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        const char *value = credentials->of[order[i]];
        bool is_secret = order[i] == CREDENTIAL_PASSWORD || order[i] == CREDENTIAL_TOKEN;
        for (char *next = text; value && (next = strstr(next, value)); next++)
            if (is_secret || is_whole_word(text, next, strlen(value)))
                memset(next, '*', strlen(value));
    }
}
