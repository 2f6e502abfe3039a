# One program holds all fuzz targets. It needs clang, and the library built for coverage.
file(GLOB fuzz_sources CONFIGURE_DEPENDS *.c)
if(STACKWELL_SANITIZE MATCHES fuzzer-no-link)
  add_executable(fuzz ${fuzz_sources})
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer LINKER:--wrap=open64)
else()
  add_library(fuzz OBJECT ${fuzz_sources})
endif()
target_link_libraries(fuzz PRIVATE stackwell_core)
