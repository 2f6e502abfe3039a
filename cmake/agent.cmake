# The libraries that run inside a target. They link libc alone, and use only src/abi.

add_library(in_target INTERFACE)
target_include_directories(in_target INTERFACE src include agent)
# No sanitizer can run in someone else's program, and musl, into which a preload can also be
# inherited, lacks the fortified and the 64-suffixed functions.
target_compile_options(in_target INTERFACE -O2 -fno-sanitize=all -U_FORTIFY_SOURCE
                       -U_FILE_OFFSET_BITS -U_TIME_BITS)
# Lazy binding would run the loader inside a signal handler, and a handler must never be unmapped.
target_link_options(in_target INTERFACE -fno-sanitize=all
                    LINKER:-z,now,-z,nodelete,-z,defs,-Bsymbolic-functions)
target_link_libraries(in_target INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
# Before glibc 2.34, timers are in a library of their own.
include(CheckFunctionExists)
check_function_exists(timer_create TIMERS_ARE_IN_LIBC)
if(NOT TIMERS_ARE_IN_LIBC)
  target_link_libraries(in_target INTERFACE rt)
endif()

file(GLOB_RECURSE sampler_sources CONFIGURE_DEPENDS agent/sampler/*.c agent/common/*.c)
add_library(agent_sampler OBJECT ${sampler_sources})
target_link_libraries(agent_sampler PUBLIC in_target)
set_target_properties(agent_sampler PROPERTIES POSITION_INDEPENDENT_CODE ON
                                               C_VISIBILITY_PRESET hidden)

add_library(libstackwell SHARED)
target_link_libraries(libstackwell PRIVATE agent_sampler)
set_target_properties(libstackwell PROPERTIES OUTPUT_NAME stackwell)
install(TARGETS libstackwell)
install(FILES include/stackwell.h TYPE INCLUDE)

# One file for using the build folder as it is, and one that finds wherever it is installed.
set(pc_libdir ${PROJECT_BINARY_DIR})
set(pc_includedir ${PROJECT_SOURCE_DIR}/include)
configure_file(cmake/stackwell.pc.in stackwell.pc @ONLY)
file(RELATIVE_PATH to_includes ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(pc_libdir "\${pcfiledir}/..")
set(pc_includedir "\${libdir}/${to_includes}")
configure_file(cmake/stackwell.pc.in installed/stackwell.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/installed/stackwell.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
target_compile_definitions(stackwell_core PRIVATE LIBRARY_FOLDER="${CMAKE_INSTALL_LIBDIR}")

# The drop-in for gperftools. In a folder of its own, the loader takes it only when told to.
file(GLOB gperftools_sources CONFIGURE_DEPENDS agent/gperftools/*.c)
add_library(libprofiler SHARED ${gperftools_sources})
target_link_libraries(libprofiler PRIVATE agent_sampler)
set(gperftools_exports ${PROJECT_SOURCE_DIR}/agent/gperftools/exports.map)
target_link_options(libprofiler PRIVATE LINKER:--version-script=${gperftools_exports})
set_target_properties(libprofiler PROPERTIES OUTPUT_NAME profiler SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY gperftools C_VISIBILITY_PRESET hidden
                      LINK_DEPENDS ${gperftools_exports})
install(TARGETS libprofiler LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/stackwell)
