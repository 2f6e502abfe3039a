/* The one parser of command lines. It hands a command's rows to getopt_long(). */
#include "cli/command.h"

#include <getopt.h>

enum {
    OPERAND_CODE = 1,       /* if the letters begin with '-' */
    FIRST_LONG_CODE = 0x100 /* above the letters */
};

/* A row, as one command line uses it. */
struct known_option {
    const struct option_row *row;
    void *settings; /* of its group */
    int code;       /* what getopt_long() gives for it */
    char name[32];  /* "--output", or "-g" if it has only a letter */
    bool is_given;
};

struct parser {
    const struct command *command;
    VECTOR(struct known_option) known;
    VECTOR(struct option) long_options;
    struct buffer letters;
};

static void parser_free(struct parser *parser)
{
    vector_free(&parser->known);
    vector_free(&parser->long_options);
    buffer_free(&parser->letters);
}

static void add_known(struct parser *parser, const struct option_row *row, void *settings)
{
    struct known_option option = {.row = row, .settings = settings};
    option.code =
        row->syntax[1] != '-' ? row->syntax[1] : FIRST_LONG_CODE + (int)parser->known.count;
    const char *name = strstr(row->syntax, "--") ?: row->syntax;
    memcpy(option.name, name, min_u64(strcspn(name, " "), sizeof option.name - 1));
    vector_push(&parser->known, option);
}

static void add_to_getopt_tables(struct parser *parser, const struct known_option *option)
{
    const struct option_row *row = option->row;
    bool has_value = strchr(strstr(row->syntax, option->name), ' ') && row->kind != OPTION_OPERAND;
    if (option->code < FIRST_LONG_CODE)
        buffer_printf(&parser->letters, "%c%s", option->code, has_value ? ":" : "");
    const char *names[] = {option->name[1] == '-' ? option->name + 2 : NULL, row->alias};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i])
            vector_push(&parser->long_options,
                        (struct option){names[i], has_value, NULL, option->code});
}

static void parser_init(struct parser *parser, const struct command *command, void *settings)
{
    static const struct option_row help = {.syntax = "-h, --help"};
    *parser = (struct parser){.command = command};
    for (const struct option_group *group = command->options; group->rows; group++)
        for (const struct option_row *row = group->rows; row->syntax; row++)
            add_known(parser, row, (char *)settings + group->offset);
    add_known(parser, &help, settings);
    buffer_add_string(&parser->letters, command->runs_program   ? "+:"
                                        : command->take_operand ? "-:"
                                                                : ":");
    vector_for_each (option, &parser->known)
        add_to_getopt_tables(parser, option);
    vector_push(&parser->long_options, (struct option){0});
}

static struct known_option *find_code(const struct parser *parser, int code)
{
    vector_for_each (option, &parser->known)
        if (option->code == code)
            return option;
    return NULL;
}

/* `word` is the argument that getopt_long() has just finished with, or NULL amid its letters. */
static bool fail_to_parse(const struct command *command, int code, const char *word,
                          struct error *error)
{
    const char letter[] = {'-', (char)optopt, '\0'};
    const char *given = word && starts_with(word, "--") ? word : letter;
    int length = (int)strcspn(given, "=");
    if (code == ':')
        fail_usage(error, NULL, "%s needs a value", given);
    else if (given == word && optopt)
        fail_usage(error, NULL, "%.*s takes no value", length, given);
    else if (command->invocation)
        fail_usage(error, NULL, "unknown option %.*s", length, given);
    else
        fail_usage(error, NULL, "%s has no option %.*s", command->name, length, given);
    return command->invocation ? fail_remedy(error, "See `%s --help`.", command->invocation)
                               : fail_remedy(error, "See `stackwell %s --help`.", command->name);
}

static bool store(struct known_option *option, const char *value, struct error *error)
{
    const struct option_row *row = option->row;
    if (option->is_given && row->only_once)
        return fail_usage(error, row->only_once, "%s is given twice", option->name);
    option->is_given = true;
    void *place = (char *)option->settings + row->offset;
    if (row->kind == OPTION_FLAG)
        *(bool *)place = true;
    else if (row->kind == OPTION_TEXT)
        *(const char **)place = value;
    else if (row->kind == OPTION_LIST)
        vector_push((text_list *)place, value);
    return row->kind != OPTION_CUSTOM || row->read(place, value, error);
}

static bool check_needs(const struct parser *parser, struct error *error)
{
    vector_for_each (option, &parser->known) {
        if (!option->is_given || !option->row->needs)
            continue;
        vector_for_each (needed, &parser->known)
            if (!needed->is_given && strcmp(needed->row->syntax, option->row->needs) == 0) {
                fail_usage(error, NULL, "%s applies only to %s", option->name, needed->name);
                return fail_remedy(error, "Add %s, or leave it out.", needed->row->syntax);
            }
    }
    return true;
}

bool parse_options(const struct command *command, char **arguments, void *settings,
                   char ***operands, struct error *error)
{
    CLEANUP(parser_free) struct parser parser;
    parser_init(&parser, command, settings);
    int count = 0;
    while (arguments[count])
        count++;
    opterr = 0;
    optind = 0; /* makes getopt_long() start afresh, at the first argument */
    for (;;) {
        int before = optind ?: 1;
        int code = getopt_long(count, arguments, buffer_text(&parser.letters),
                               parser.long_options.items, NULL);
        if (code == OPERAND_CODE) {
            command->take_operand(settings, optarg);
            continue;
        }
        struct known_option *option = find_code(&parser, code);
        if (code == -1 || (option && option->row->kind == OPTION_OPERAND)) {
            *operands = arguments + (option ? before : optind);
            break;
        }
        if (!option)
            return fail_to_parse(command, code, optind > before ? arguments[optind - 1] : NULL,
                                 error);
        if (!store(option, optarg, error))
            return false;
    }
    while (command->take_operand && **operands)
        command->take_operand(settings, *(*operands)++);
    if (find_code(&parser, 'h')->is_given)
        exit(print_help(command));
    return check_needs(&parser, error);
}

bool parse_duration(const char *text, uint64_t *duration)
{
    static const struct {
        const char *suffix;
        double seconds;
    } units[] = {{"", 1}, {"s", 1}, {"ms", 1e-3}, {"m", 60}, {"h", 3600}};
    char *end;
    double number = strtod(text, &end);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        double nanoseconds = number * units[i].seconds * (double)SECOND;
        if (strcmp(end, units[i].suffix) == 0 && nanoseconds >= 1 && nanoseconds < 1e18) {
            *duration = (uint64_t)nanoseconds;
            return true;
        }
    }
    return false;
}
