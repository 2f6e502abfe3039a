# The profiler that CoreCLR loads. See agent/coreclr/machine.h for the rules it keeps.
if(NOT MACHINE_X86_64)
  return()
endif()
enable_language(ASM)
file(GLOB coreclr_sources CONFIGURE_DEPENDS agent/coreclr/*.c)
add_library(libcoreclr SHARED ${coreclr_sources} agent/coreclr/x86_64.S src/abi/dotnet_name.c
                              src/abi/dotnet_signature.c)
target_link_libraries(libcoreclr PRIVATE in_target)
target_compile_options(libcoreclr PRIVATE ${hook_options})
set_target_properties(libcoreclr PROPERTIES OUTPUT_NAME stackwell-coreclr
                                            C_VISIBILITY_PRESET hidden)
install(TARGETS libcoreclr)
