/* Frames of many shapes, without any header, so that it compiles for every architecture. */
__attribute__((noinline, weak)) int outside(int value, void *space);
int outside(int value, void *space)
{
    return value + (space != 0);
}

int shapes(int kind, double scale, ...);
int shapes(int kind, double scale, ...)
{
    char large[5000];
    switch (kind) {
    case 0:
        return outside(kind, large);
    case 1:
        return (int)(scale * outside(1, 0) * outside(2, 0));
    case 2:
        return shapes(outside(3, 0), scale) + 1;
    case 3:
        return outside(4, 0) + 7;
    case 4:
        __builtin_trap();
    default:
        return 0;
    }
}

int aligned(int size, int (*callback)(int));
int aligned(int size, int (*callback)(int))
{
    _Alignas(64) char block[64];
    return callback(outside(size, block) + outside(size, __builtin_alloca(size)));
}
