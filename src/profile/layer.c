#include "profile/layer.h"

const struct layer_style *layer_style(enum layer layer)
{
    static const struct layer_style styles[LAYER_COUNT] = {
        [LAYER_PYTHON] = {"Python", 208, 72},   [LAYER_DOTNET] = {".NET", 272, 56},
        [LAYER_JIT] = {"JIT", 186, 44},         [LAYER_NATIVE] = {"native", 28, 88},
        [LAYER_INLINED] = {"inlined", 48, 82},  [LAYER_KERNEL] = {"kernel", 135, 40},
        [LAYER_WAITING] = {"waiting", 245, 28}, [LAYER_GAP] = {"missing frames", 345, 78},
        [LAYER_PROCESS] = {"process", 220, 8},
    };
    return &styles[layer];
}

enum layer layer_of_function(const struct function *function, bool inlined)
{
    static const enum layer by_kind[] = {
        [CODE_NATIVE] = LAYER_NATIVE, [CODE_KERNEL] = LAYER_KERNEL, [CODE_PYTHON] = LAYER_PYTHON,
        [CODE_DOTNET] = LAYER_DOTNET, [CODE_JIT] = LAYER_JIT,
    };
    if (function->gap)
        return LAYER_GAP;
    if (function->wait)
        return LAYER_WAITING;
    if (function->synthetic == SYNTHETIC_GROUP)
        return LAYER_PROCESS;
    return inlined && function->kind == CODE_NATIVE ? LAYER_INLINED : by_kind[function->kind];
}
