# The library that `record --memory` preloads: the sampler's captures and session, under other hooks.
file(GLOB_RECURSE heap_sources CONFIGURE_DEPENDS agent/heap/*.c agent/common/*.c
     agent/sampler/base/*.c agent/sampler/capture/*.c agent/sampler/session/*.c)
add_library(libheap SHARED ${heap_sources})
target_link_libraries(libheap PRIVATE in_target)
# The compiler must not turn one allocation function into another. Exceptions pass through ours.
target_compile_options(libheap PRIVATE -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-realloc
                       -fno-builtin-free -fasynchronous-unwind-tables -fno-plt)
set_target_properties(libheap PROPERTIES OUTPUT_NAME stackwell-heap C_VISIBILITY_PRESET hidden)
install(TARGETS libheap)
