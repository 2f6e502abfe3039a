# One program holds all fuzz targets. It needs clang, and the library built for coverage.
file(GLOB fuzz_sources CONFIGURE_DEPENDS *.c ${PROJECT_SOURCE_DIR}/agent/coreclr/il_rewriter.c
     ${PROJECT_SOURCE_DIR}/agent/coreclr/inlining_table.c)
if(STACKWELL_SANITIZE MATCHES fuzzer-no-link)
  add_executable(fuzz ${fuzz_sources})
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer LINKER:--wrap=open64)
else()
  add_library(fuzz OBJECT ${fuzz_sources})
endif()
target_link_libraries(fuzz PRIVATE stackwell_core)
target_include_directories(fuzz PRIVATE ${PROJECT_SOURCE_DIR}/agent)
