#include "symbols/dwarf/names.h"

#include "base/system.h"
#include "symbols/dwarf/walk.h"
#include "symbols/names.h"

#include <dwarf.h>
#include <inttypes.h>

enum {
    REFERENCES_MAX = 16,
    SCOPES_MAX = 32,
    LANGUAGE_CPP_17 = 0x2a,
    LANGUAGE_CPP_20 = 0x2b,
    LANGUAGE_C_17 = 0x2c,
};

/* DWARF has no link from an entry to its parent, so those of a unit are listed when needed. */
struct scope {
    uint64_t address; /* of its entry, in memory */
    uint32_t parent;
};

typedef VECTOR(struct scope) scope_list;

void dwarf_names_free(struct dwarf_names *names)
{
    map_for_each (entry, &names->scopes)
        vector_free((scope_list *)entry->value.pointer);
    map_free(&names->scopes);
    map_free(&names->identities);
    arena_free(&names->arena);
}

static bool follow(Dwarf_Die *entry, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    Dwarf_Die found;
    if (!dwarf_attr(entry, name, &attribute))
        return false;
    /* libdw 0.188 follows DWARF 5's reference to a supplement within the file that has it. */
    if (attribute.form == DW_FORM_ref_sup4 || attribute.form == DW_FORM_ref_sup8)
        attribute.form = DW_FORM_GNU_ref_alt;
    if (!dwarf_formref_die(&attribute, &found))
        return false;
    *target = found;
    return true;
}

/* As dwarf_attr_integrate(), but by follow(). */
static Dwarf_Attribute *inherited(const Dwarf_Die *entry, unsigned name, Dwarf_Attribute *attribute)
{
    Dwarf_Die place = *entry;
    for (int i = 0; i < REFERENCES_MAX; i++) {
        if (dwarf_attr(&place, name, attribute))
            return attribute;
        if (!follow(&place, DW_AT_abstract_origin, &place) &&
            !follow(&place, DW_AT_specification, &place))
            break;
    }
    return NULL;
}

/* The entry that stands inside the scopes of a function or type. */
static Dwarf_Die declaration_of(Dwarf_Die entry)
{
    for (int i = 0; i < REFERENCES_MAX; i++)
        if (!follow(&entry, DW_AT_abstract_origin, &entry) &&
            !follow(&entry, DW_AT_specification, &entry) &&
            !follow(&entry, DW_AT_signature, &entry))
            break;
    return entry;
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    const char *text = dwarf_formstring(inherited(entry, name, &attribute));
    return text && text[0] ? text : NULL;
}

static uint32_t number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(inherited(entry, name, &attribute), &value) == 0 ? (uint32_t)value : 0;
}

static const char *mangled_name_of(Dwarf_Die *entry)
{
    const char *name = text_of(entry, DW_AT_linkage_name);
    if (!name)
        name = text_of(entry, DW_AT_MIPS_linkage_name);
    return name && name_is_mangled(name) ? name : NULL;
}

static uint32_t language_of(Dwarf_Die *entry)
{
    Dwarf_Die unit;
    return dwarf_diecu(entry, &unit, NULL, NULL) ? dwarf_number(&unit, DW_AT_language) : 0;
}

static bool is_c(uint32_t language)
{
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11 || language == LANGUAGE_C_17;
}

static bool has_scopes(uint32_t language)
{
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
           language == LANGUAGE_CPP_17 || language == LANGUAGE_CPP_20 || language == DW_LANG_Rust;
}

static bool is_scope(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
           tag == DW_TAG_union_type || tag == DW_TAG_subprogram;
}

static const scope_list *scopes_of_unit(struct dwarf_names *names, Dwarf_Die *entry)
{
    union map_value *known = map_insert(&names->scopes, (uintptr_t)entry->cu);
    if (known->pointer)
        return known->pointer;
    scope_list *scopes = known->pointer = arena_allocate(&names->arena, sizeof *scopes);
    Dwarf_Die unit;
    if (!dwarf_diecu(entry, &unit, NULL, NULL))
        return scopes;
    struct dwarf_walk walk;
    for (dwarf_walk_start(&walk, &unit); dwarf_walk_next(&walk);) {
        int tag = walk.layout->tag;
        walk.descend = is_scope(tag) || tag == DW_TAG_lexical_block;
        if (is_scope(tag)) {
            vector_push(scopes, (struct scope){(uintptr_t)walk.entry.addr, walk.row});
            walk.row = (uint32_t)scopes->count - 1;
        }
    }
    return scopes;
}

static bool find_parent(struct dwarf_names *names, Dwarf_Die *entry, Dwarf_Die *parent)
{
    const scope_list *scopes = scopes_of_unit(names, entry);
    size_t count = vector_count_up_to(scopes, address, (uintptr_t)entry->addr);
    const struct scope *scope = count ? &scopes->items[count - 1] : NULL;
    if (!scope || scope->address != (uintptr_t)entry->addr || scope->parent == NO_ROW)
        return false;
    *parent = declaration_of((Dwarf_Die){
        .addr = (void *)(uintptr_t)scopes->items[scope->parent].address, .cu = entry->cu});
    return true;
}

static void add_scope_name(struct buffer *text, Dwarf_Die *scope, bool has_call_operator)
{
    const char *name = text_of(scope, DW_AT_name);
    if (name)
        buffer_add(text, name, strnlen(name, UNCUT_LENGTH_MAX));
    else if (dwarf_tag(scope) == DW_TAG_namespace)
        buffer_add_string(text, "(anonymous namespace)");
    else /* DWARF does not hold the number that a mangled name would have. */
        buffer_printf(text, "{%s:%u}", has_call_operator ? "lambda" : "unnamed type",
                      number_of(scope, DW_AT_decl_line));
}

static bool has_call_operator(Dwarf_Die *scope)
{
    struct dwarf_walk walk;
    if (dwarf_hasattr(scope, DW_AT_name) || dwarf_tag(scope) == DW_TAG_namespace)
        return false;
    for (dwarf_walk_start(&walk, scope); dwarf_walk_next(&walk);) {
        const char *name = text_of(&walk.entry, DW_AT_name);
        if (name && starts_with(name, "operator()"))
            return true;
    }
    return false;
}

/* gcc gives no linkage name to what other units cannot call. */
static const char *compose_name(struct dwarf_names *names, const Dwarf_Die *declaration)
{
    Dwarf_Die path[SCOPES_MAX] = {*declaration};
    size_t count = 1;
    const char *mangled = NULL; /* of an enclosing function, which then says all the rest */
    while (count < SCOPES_MAX && !mangled && find_parent(names, &path[count - 1], &path[count])) {
        if (dwarf_tag(&path[count]) == DW_TAG_subprogram)
            mangled = mangled_name_of(&path[count]);
        count += !mangled;
    }
    CLEANUP(buffer_free) struct buffer text = {0};
    if (mangled)
        buffer_add_string(&text, name_bare(names->pool, mangled));
    while (count-- > 0) {
        buffer_add_string(&text, text.size ? "::" : "");
        add_scope_name(&text, &path[count], has_call_operator(&path[count]));
    }
    return name_bounded(names->pool, buffer_text(&text));
}

/* Such a function is known by its plain name, whichever namespace declares it. */
static bool has_c_linkage(struct dwarf_names *names, Dwarf_Die *declaration, const char *name)
{
    Dwarf_Die parent;
    return dwarf_hasattr(declaration, DW_AT_external) && !strchr(name, '<') &&
           (!find_parent(names, declaration, &parent) ||
            (dwarf_tag(&parent) == DW_TAG_namespace && dwarf_hasattr(&parent, DW_AT_name)));
}

static void find_name(struct dwarf_names *names, Dwarf_Die *function, uint32_t language,
                      struct function_identity *identity)
{
    const char *mangled = mangled_name_of(function);
    const char *name = text_of(function, DW_AT_name);
    Dwarf_Die declaration = declaration_of(*function);
    if (mangled) {
        function_set_name(&identity->function, name_parts_of(names->pool, mangled));
        identity->source = NAME_LINKAGE;
    } else if (name && has_scopes(language) && !name_is_mangled(name) &&
               !has_c_linkage(names, &declaration, name)) {
        identity->function.name = compose_name(names, &declaration);
        identity->source = NAME_COMPOSED;
    } else if (name) {
        identity->function.name = name_bare(names->pool, name);
    }
}

static void find_definition(struct dwarf_names *names, Dwarf_Die *function,
                            const Dwarf_Die *skeleton, struct function_identity *identity)
{
    Dwarf_Die place = *function;
    Dwarf_Die declaration = declaration_of(place);
    Dwarf_Attribute file;
    /* The body of a lambda has no place of its own, but its type has. */
    if (identity->source != NAME_PLAIN && !inherited(&place, DW_AT_decl_file, &file))
        find_parent(names, &declaration, &place);
    identity->function.file =
        source_path_of_attribute(names->paths, inherited(&place, DW_AT_decl_file, &file), skeleton);
    identity->function.line = number_of(&place, DW_AT_decl_line);
    identity->column = number_of(&place, DW_AT_decl_column);
}

/*
 * Rust's hash also differs between the crates that have a copy of one instance. Its plain name has
 * the generic arguments, and for a closure its number.
 */
static void distinguish_rust(struct dwarf_names *names, Dwarf_Die *function,
                             struct function_identity *identity)
{
    const char *name = text_of(function, DW_AT_name);
    if (!name || !identity->function.line || !*identity->function.variant ||
        strlen(name) > NAME_LENGTH_MAX)
        return;
    const char *number = name[0] == '{' ? strchr(name, '#') : NULL;
    identity->function.signature = string_pool_intern(names->pool, strchr(name, '<'));
    identity->function.variant =
        number ? string_pool_add(names->pool, number, strcspn(number, "}")) : "";
}

/* gcc prints all lambdas of one function alike, and so the templates that are made for them. */
static void distinguish_composed(struct dwarf_names *names, Dwarf_Die *declaration,
                                 struct function_identity *identity)
{
    bool is_ambiguous = strstr(identity->function.name, "<lambda") ||
                        strstr(identity->function.name, "<unnamed") ||
                        ends_with(identity->function.name, "...");
    if (!is_ambiguous && !identity->column)
        return;
    AUTO_FREE char *variant =
        is_ambiguous ? format_string(" (0x%" PRIx64 ")", (uint64_t)dwarf_dieoffset(declaration))
                     : format_string(":%u", identity->column);
    identity->function.variant = string_pool_intern(names->pool, variant);
}

const struct function_identity *dwarf_names_identify(struct dwarf_names *names, Dwarf_Die *function,
                                                     const Dwarf_Die *skeleton)
{
    Dwarf_Die origin = *function;
    follow(function, DW_AT_abstract_origin, &origin);
    union map_value *known = map_insert(&names->identities, (uintptr_t)origin.addr);
    if (known->pointer)
        return known->pointer;
    struct function_identity *identity = arena_allocate(&names->arena, sizeof *identity);
    known->pointer = identity;
    /* LTO mixes languages in the unit of the code, and the units that dwz makes state none. */
    Dwarf_Die declaration = declaration_of(origin);
    uint32_t language = language_of(&declaration);
    if (!language)
        language = language_of(function);
    identity->is_c = is_c(language);
    identity->function.signature = identity->function.variant = "";
    find_name(names, &origin, language, identity);
    find_definition(names, &origin, skeleton, identity);
    if (language == DW_LANG_Rust)
        distinguish_rust(names, &origin, identity);
    else if (identity->source == NAME_COMPOSED)
        distinguish_composed(names, &declaration, identity);
    return identity;
}
