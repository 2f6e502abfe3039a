#include "heap/base/thread.h"

__thread struct heap_thread self __attribute__((tls_model("initial-exec")));
