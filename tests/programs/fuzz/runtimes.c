/* As little as it takes to pass for CPython 3.13 and for a program of Go 1.20, without any header.
 */
typedef __UINTPTR_TYPE__ word;
typedef __UINT32_TYPE__ u32;

int outside(int value);

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming) */
const unsigned long Py_Version = 0x030d00f0;
struct {
    char cookie[8];
    unsigned long long words[24];
} _PyRuntime = {"xdebugpy", {0x030d00f0, [4] = 8, [7] = 8, 16, [20] = 8, [22] = 72, 152}};

int _PyEval_EvalFrameDefault(int count);
int _PyEval_EvalFrameDefault(int count)
{
    return outside(outside(count)) + 1;
}
/* NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming) */

__attribute__((used)) static void *choose(void)
{
    return _PyEval_EvalFrameDefault;
}

int chosen(int count) __attribute__((ifunc("choose")));

int entry(int count);
int entry(int count)
{
    return chosen(count) + 1;
}

struct table {
    u32 magic;
    unsigned char padding[2], instruction_unit, word_size;
    word header[8];
    char names[32];
    unsigned char values[8];
    u32 index[6];
    u32 functions[2][11];
};

#define AT(member) __builtin_offsetof(struct table, member)

static const struct table table = {
    .magic = 0xfffffff1,
    .instruction_unit = 1,
    .word_size = sizeof(word),
    .header = {2, [3] = AT(names), [6] = AT(values), AT(index)},
    .names = "main.main\0runtime.mcall",
    .values = {0, 2, 4, 32, 40, 0},
    .index = {0, AT(functions[0]) - AT(index), 16, AT(functions[1]) - AT(index), 64},
    .functions = {{[4] = 1}, {16, 10, [4] = 1, [10] = 2 << 8}},
};

__attribute__((section(".go.module")))
const void *module[23] = {&table, table.names, [22] = _PyEval_EvalFrameDefault};
