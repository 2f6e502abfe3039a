/* The shapes in which a stripped CPython has its methods and its collector. */
static long function(long value)
{
    return value * 3;
}

static void *methods[] = {"method", function, (void *)8, "text", 0, 0, 0, 0};
static void *getters[] = {"attribute", function, function, 0, 0, 0};
static void *numbers[36] = {function};
static void *slots[] = {(void *)64, methods, (void *)73, getters, (void *)50, function, 0, 0};

static void *type[52] = {[3] = "app.Type", [12] = numbers, [29] = methods, [31] = getters};
static void *specification[] = {"app.Specified", (void *)16, 0, slots};
static void *module[9] = {[5] = "app", [8] = methods};

void *roots[] __asm__("PyInit_app") = {type, specification, module};
char runtime[64] __asm__("_PyRuntime");

const char *_PyEval_EvalFrameDefault(void)
{
    return "gc: collecting generation %d...\n";
}
