#include "sources/kernel/bpf_types.h"

#include "base/hash.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define TRACEPOINT_SECTION "tp_btf/"

struct excerpt {
    const struct btf *kernel;
    struct btf *types;
    struct map ids; /* from the kernel's to ours */
    bool has_failed;
};

/* From Linux 6.16 on the file can be mapped, which spares one of two copies of 6 MB. */
struct btf *bpf_types_of_kernel(void)
{
    AUTO_CLOSE int file = open("/sys/kernel/btf/vmlinux", O_RDONLY | O_CLOEXEC);
    struct stat status;
    size_t size = fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        return btf__load_vmlinux_btf();
    struct btf *types = btf__new(bytes, (uint32_t)size);
    munmap(bytes, size);
    return types;
}

/* It holds until the next type is added. */
static struct btf_type *added_type(const struct excerpt *excerpt, uint32_t id)
{
    return (struct btf_type *)btf__type_by_id(excerpt->types, id);
}

/* With all that it holds by value. Returns its new id. */
static uint32_t add_type(struct excerpt *excerpt, uint32_t kernel_id)
{
    const union map_value *known = map_find(&excerpt->ids, kernel_id);
    if (known || !kernel_id)
        return known ? (uint32_t)known->number : 0;
    const struct btf_type *type = btf__type_by_id(excerpt->kernel, kernel_id);
    int result = type ? btf__add_type(excerpt->types, excerpt->kernel, type) : -1;
    if (result < 0) {
        excerpt->has_failed = true;
        return 0;
    }
    uint32_t id = (uint32_t)result;
    map_insert(&excerpt->ids, kernel_id)->number = id;
    if (btf_is_composite(type)) {
        for (int i = 0; i < btf_vlen(type); i++) {
            uint32_t member = add_type(excerpt, btf_members(type)[i].type);
            btf_members(added_type(excerpt, id))[i].type = member;
        }
    } else if (btf_is_array(type)) {
        struct btf_array array = *btf_array(type);
        array.type = add_type(excerpt, array.type);
        array.index_type = add_type(excerpt, array.index_type);
        *btf_array(added_type(excerpt, id)) = array;
    } else if (btf_is_ptr(type) || btf_is_mod(type) || btf_is_typedef(type)) {
        uint32_t inner = btf_is_ptr(type) ? 0 : add_type(excerpt, type->type);
        added_type(excerpt, id)->type = inner;
    }
    return id;
}

/* 0 for any other type. libbpf ignores what follows three underscores. */
static uint64_t key_of_structure(const struct btf *types, uint32_t id)
{
    const struct btf_type *type = btf__type_by_id(types, id);
    if (!btf_is_composite(type) || !type->name_off)
        return 0;
    const char *name = btf__name_by_offset(types, type->name_off);
    const char *flavor = strstr(name + 1, "___");
    return hash_bytes(name, flavor ? (size_t)(flavor - name) : strlen(name)) | 1;
}

bool bpf_types_write_excerpt(const struct btf *kernel, const struct btf *program, int descriptor)
{
    struct excerpt excerpt = {.kernel = kernel,
                              .types = kernel && program ? btf__new_empty() : NULL};
    if (!excerpt.types)
        return false;
    CLEANUP(map_free) struct map wanted = {0};
    for (uint32_t id = 1; id < btf__type_cnt(program); id++)
        map_insert(&wanted, key_of_structure(program, id));
    for (uint32_t id = 1, count = btf__type_cnt(kernel); id < count; id++) {
        uint64_t key = key_of_structure(kernel, id);
        if (key && map_find(&wanted, key))
            add_type(&excerpt, id);
    }
    uint32_t size = 0;
    const void *bytes = excerpt.has_failed ? NULL : btf__raw_data(excerpt.types, &size);
    bool is_written = bytes && write_all(descriptor, bytes, size);
    btf__free(excerpt.types);
    map_free(&excerpt.ids);
    return is_written;
}

/* 0 if there is none. */
static int type_of_tracepoint(const struct btf *kernel, const char *name)
{
    AUTO_FREE char *type = format_string("btf_trace_%s", name);
    int id = kernel ? btf__find_by_name_kind(kernel, type, BTF_KIND_TYPEDEF) : 0;
    return id > 0 ? id : 0;
}

bool bpf_types_have_tracepoint(const struct btf *kernel, const char *name)
{
    return type_of_tracepoint(kernel, name);
}

/*
 * libbpf reads the kernel's types unless a program's target is another program. So the id of the
 * tracepoint travels in the place of that program's descriptor.
 */
void bpf_types_find_tracepoints(const struct btf *kernel, struct bpf_object *object)
{
    for (struct bpf_program *program = NULL;
         (program = bpf_object__next_program(object, program));) {
        const char *section = bpf_program__section_name(program);
        int id = bpf_program__autoload(program) && starts_with(section, TRACEPOINT_SECTION)
                     ? type_of_tracepoint(kernel, section + strlen(TRACEPOINT_SECTION))
                     : 0;
        if (id)
            bpf_program__set_attach_target(program, id, NULL);
    }
}

static int name_tracepoint(struct bpf_program *program, struct bpf_prog_load_opts *options,
                           long cookie)
{
    (void)program, (void)cookie;
    options->attach_btf_id = options->attach_prog_fd;
    options->attach_prog_fd = 0;
    return 0;
}

static int attach_to_tracepoint(const struct bpf_program *program, long cookie,
                                struct bpf_link **link)
{
    (void)cookie;
    *link = bpf_program__attach_trace(program);
    return (int)libbpf_get_error(*link);
}

void bpf_types_take_over_tracepoints(void)
{
    static bool is_done;
    LIBBPF_OPTS(libbpf_prog_handler_opts, options, .prog_prepare_load_fn = name_tracepoint,
                .prog_attach_fn = attach_to_tracepoint);
    is_done = is_done || libbpf_register_prog_handler(TRACEPOINT_SECTION, BPF_PROG_TYPE_TRACING,
                                                      BPF_TRACE_RAW_TP, &options) >= 0;
}

bool bpf_types_have_member(const struct btf *kernel, const char *structure, const char *member)
{
    int id = kernel ? btf__find_by_name_kind(kernel, structure, BTF_KIND_STRUCT) : 0;
    const struct btf_type *type = id > 0 ? btf__type_by_id(kernel, (uint32_t)id) : NULL;
    for (int i = 0; type && i < btf_vlen(type); i++)
        if (strcmp(btf__name_by_offset(kernel, btf_members(type)[i].name_off), member) == 0)
            return true;
    return false;
}
