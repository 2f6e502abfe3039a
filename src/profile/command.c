#include "profile/command.h"

#include "base/system.h"
#include "base/text.h"

#define BEFORE_PID " (pid "

enum {
    PROCESS_NAME_MAX = 15
};

void command_add_words(struct buffer *command, char *const *words)
{
    /* Unquoted, it would pass for the description of a cgroup. */
    if (strcmp(words[0], "cgroup") == 0)
        buffer_add_string(command, "'cgroup'");
    else
        buffer_add_shell_word(command, words[0]);
    for (words++; *words; words++) {
        buffer_add_byte(command, ' ');
        buffer_add_shell_word(command, *words);
    }
}

static bool lists_processes(const char *text)
{
    for (;; text += strlen("), ")) {
        const char *mark = strstr(text, BEFORE_PID);
        if (!mark || mark - text > PROCESS_NAME_MAX)
            return false;
        text = mark + strlen(BEFORE_PID);
        text += strspn(text, "0123456789");
        if (!starts_with(text, "), "))
            return strcmp(text, ")") == 0;
    }
}

/* Other tools do not quote, so a quote that is never closed is an ordinary character. */
static size_t first_word_size(const char *text)
{
    const char *next = text;
    for (; *next && !strchr(" \t\n", *next); next++) {
        const char *closing = *next == '\'' ? strchr(next + 1, '\'') : NULL;
        bool opens = next == text || next[-1] == '\'';
        if (closing && opens)
            next = closing;
        else if (starts_with(next, "\\'"))
            next++;
    }
    return (size_t)(next - text);
}

char *command_without_arguments(const char *command)
{
    if (strcmp(command, COMMAND_OF_MACHINE) == 0 || starts_with(command, COMMAND_OF_CGROUP) ||
        lists_processes(command))
        return copy_string(command);
    return format_string("%.*s", (int)first_word_size(command), command);
}
