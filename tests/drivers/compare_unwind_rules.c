/*
 * Usage: compare_unwind_rules DESCRIBED BARE < PLACES
 *
 * The files have the same code, but only the first has tables. For each place, "ADDRESS IS_RETURN"
 * in hexadecimal, it prints whether the rules for the second are the "same", "wrong", "missing", or
 * in terms of another register and so "incomparable".
 */
#include "unwind/table.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

static struct unwind_table *table_of(const char *path, const struct architecture **architecture)
{
    struct binary *binary = binary_new(open(path, O_RDONLY), path, NULL);
    struct unwind_table *table = binary ? unwind_table_new(binary) : NULL;
    if (table)
        *architecture = architecture_of_machine(binary->machine);
    binary_release(binary);
    return table;
}

/* With a place on the stack counted from the register that gives the frame's address. */
static struct rule rule_in(const struct site *site, unsigned number)
{
    struct rule rule = rule_of(RULE_VALUE, number, 0);
    for (size_t i = 0; i < site->rule_count; i++)
        if (site->rules[i].target == number)
            rule = site->rules[i];
    if (rule.base == BASE_CFA)
        return rule_of(rule.kind, site->cfa.base, site->cfa.offset + rule.offset);
    return rule;
}

/* A register that is being saved or restored is in two places, and tables note that late. */
static bool may_be_same(struct rule a, struct rule b)
{
    return a.kind != b.kind ? a.kind != RULE_UNDEFINED && b.kind != RULE_UNDEFINED
                            : a.base == b.base && a.offset == b.offset;
}

static const char *verdict(const struct architecture *architecture, const struct site *truth,
                           const struct site *guess)
{
    if (truth->kind != SITE_DESCRIBED || truth->cfa.kind != RULE_VALUE)
        return "incomparable";
    if (guess->kind != SITE_INFERRED)
        return guess->kind == SITE_ROOT ? "wrong" : "missing";
    if (guess->cfa.kind != RULE_VALUE || guess->cfa.base != truth->cfa.base)
        return "incomparable";
    bool is_same =
        guess->cfa.offset == truth->cfa.offset &&
        may_be_same(rule_in(truth, truth->return_register), rule_in(guess, guess->return_register));
    for (unsigned number = 0; number < architecture->register_count; number++)
        if (architecture->preserved_registers >> number & 1)
            is_same &= may_be_same(rule_in(truth, number), rule_in(guess, number));
    return is_same ? "same" : "wrong";
}

int main(int count, char **arguments)
{
    const struct architecture *architecture = NULL;
    struct unwind_table *described = count == 3 ? table_of(arguments[1], &architecture) : NULL;
    struct unwind_table *bare = described ? table_of(arguments[2], &architecture) : NULL;
    for (char line[64]; bare && fgets(line, sizeof line, stdin);) {
        char *rest;
        uint64_t address = strtoull(line, &rest, 16);
        bool is_return = strtoul(rest, NULL, 16);
        const struct site *truth = unwind_table_site(described, address, is_return);
        const struct site *guess = unwind_table_site(bare, address, is_return);
        printf("%s %" PRIx64 " %d r%u%+" PRId64 " r%u%+" PRId64 " %" PRIx64 "\n",
               verdict(architecture, truth, guess), address, is_return, truth->cfa.base,
               truth->cfa.offset, guess->cfa.base, guess->cfa.offset, guess->function_start);
    }
    unwind_table_free(described);
    unwind_table_free(bare);
    return !bare;
}
