# The call hooks that `stackwell trace` preloads. See agent/calls/base/link.h for the rules they keep.
if(NOT MACHINE_X86_64 AND NOT MACHINE_AARCH64)
  return()
endif()
file(GLOB_RECURSE calls_sources CONFIGURE_DEPENDS agent/calls/*.c agent/common/*.c)
add_library(libcalls SHARED ${calls_sources})
target_link_libraries(libcalls PRIVATE in_target)
# __NO_INLINE__ hides glibc's inline atof(), which gcc 10 refuses without vector registers.
set(hook_options -mgeneral-regs-only -D__NO_INLINE__ -fno-plt -ftls-model=initial-exec)
target_compile_options(libcalls PRIVATE ${hook_options})
set_target_properties(libcalls PROPERTIES OUTPUT_NAME stackwell-calls C_VISIBILITY_PRESET hidden)
install(TARGETS libcalls)

include(cmake/coreclr.cmake)
