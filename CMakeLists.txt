cmake_minimum_required(VERSION 3.18)
include(cmake/requirements.cmake)
project(stackwell VERSION 0.3.0 LANGUAGES C)

option(STACKWELL_TESTS "Build the unit tests" OFF)
option(STACKWELL_WERROR "Treat warnings as errors" OFF)
option(STACKWELL_STATIC "Link the program statically, for an old armhf board" OFF)
set(STACKWELL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 _TIME_BITS=64
                        STACKWELL_VERSION="${PROJECT_VERSION}"
                        STACKWELL_STATIC=$<BOOL:${STACKWELL_STATIC}>)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla)
if(STACKWELL_WERROR)
  add_compile_options(-Werror)
endif()
if(STACKWELL_SANITIZE)
  add_compile_options(-fsanitize=${STACKWELL_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${STACKWELL_SANITIZE})
endif()

if(STACKWELL_STATIC)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
endif()
find_package(Threads REQUIRED)
find_package(PkgConfig)
require(PKG_CONFIG_FOUND pkg-config)
pkg_check_modules(LIBRARIES IMPORTED_TARGET libbpf libelf libdw libzstd zlib liblzma
                  libdeflate)
require(LIBRARIES_FOUND "the libraries named above")
find_library(IBERTY_LIBRARY iberty)
require(IBERTY_LIBRARY libiberty)
# Only the header: the library is loaded when it is needed.
find_path(CURL_HEADERS curl/curl.h)
require(CURL_HEADERS "libcurl's headers")

# Everything but main(), so that the unit tests can link it.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "(/cli/main|\\.bpf)\\.c$")
include(cmake/machine.cmake)
add_library(stackwell_core STATIC ${core_sources})
target_include_directories(stackwell_core PUBLIC src PRIVATE ${CURL_HEADERS})
target_link_libraries(stackwell_core PUBLIC PkgConfig::LIBRARIES ${IBERTY_LIBRARY}
                                            ${machine_libraries} Threads::Threads ${CMAKE_DL_LIBS} m)
if(bpf_architecture)
  include(cmake/bpf.cmake)
endif()
include(cmake/curses.cmake)
include(cmake/agent.cmake)
include(cmake/calls.cmake)

file(GLOB_RECURSE web_files CONFIGURE_DEPENDS web/*)
set_source_files_properties(src/formats/flame/web_files.c PROPERTIES
  OBJECT_DEPENDS "${web_files}" COMPILE_DEFINITIONS WEB_FOLDER="${PROJECT_SOURCE_DIR}/web")
set(node_preload "${PROJECT_SOURCE_DIR}/agent/node/preload.js")
set_source_files_properties(src/runtimes/node/runtime.c PROPERTIES
  OBJECT_DEPENDS "${node_preload}" COMPILE_DEFINITIONS PRELOAD_FILE="${node_preload}")

add_executable(stackwell src/cli/main.c)
target_link_libraries(stackwell PRIVATE stackwell_core)
install(TARGETS stackwell)
include(cmake/systemd.cmake)
include(cmake/wheel.cmake)
include(cmake/packaging.cmake)
if(STACKWELL_STATIC)
  include(cmake/static.cmake)
endif()

if(STACKWELL_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/drivers)
  add_subdirectory(tests/fuzz)
endif()
