/* Calls through each kind of PLT stub. Needs no header, so that it builds for any processor. */
int imported(int value);
int address_taken(int value);

static int fast(int value)
{
    return value;
}

__attribute__((used)) static int (*choose(void))(int)
{
    return fast;
}

__attribute__((visibility("hidden"))) int indirect(int value) __attribute__((ifunc("choose")));

int (*volatile pointer)(int);

int caller(int value)
{
    pointer = address_taken;
    return imported(value) + address_taken(value) + indirect(value);
}
