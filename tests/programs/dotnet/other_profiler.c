/* A CoreCLR profiler that does nothing. */

static void *functions[128];
static void **object = functions;
static void *factory_functions[5];
static void **factory = factory_functions;

static int succeed(void)
{
    return 0;
}

static int query(void *self, const void *wanted, void **result)
{
    (void)wanted;
    *result = self;
    return 0;
}

static int create(void *self, void *outer, const void *wanted, void **result)
{
    (void)self, (void)outer;
    return query(&object, wanted, result);
}

int DllGetClassObject(const void *class_id, const void *wanted, void **result)
{
    (void)class_id;
    for (int i = 0; i < 128; i++)
        functions[i] = factory_functions[i % 5] = succeed;
    functions[0] = factory_functions[0] = query;
    factory_functions[3] = create;
    return query(&factory, wanted, result);
}
