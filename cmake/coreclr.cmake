# The profiler that CoreCLR loads. See agent/coreclr/machine.h for the rules it keeps.
file(GLOB coreclr_sources CONFIGURE_DEPENDS agent/coreclr/*.c)
if(MACHINE_X86_64)
  enable_language(ASM)
  list(APPEND coreclr_sources agent/coreclr/x86_64.S)
else()
  list(FILTER coreclr_sources EXCLUDE REGEX "/(enter_leave|log)\\.c$")
endif()
add_library(libcoreclr SHARED ${coreclr_sources} src/abi/dotnet_il.c src/abi/dotnet_name.c
                              src/abi/dotnet_signature.c)
target_link_libraries(libcoreclr PRIVATE in_target)
target_compile_options(libcoreclr PRIVATE ${hook_options})
set_target_properties(libcoreclr PROPERTIES OUTPUT_NAME stackwell-coreclr
                                            C_VISIBILITY_PRESET hidden)
install(TARGETS libcoreclr)
