# The wheel holds all that `cmake --install` installs, under stackwell/native. This adds the
# `stackwell` command and the shared libraries. Other builds compile its sources only to check them.
add_executable(launcher python/launcher.c)
add_library(curl_front OBJECT packaging/wheel/curl.c)
set_target_properties(curl_front PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(curl_front SYSTEM PRIVATE ${curl_HEADERS})
if(NOT SKBUILD)
  return()
endif()
install(PROGRAMS $<TARGET_FILE:launcher> DESTINATION "${SKBUILD_SCRIPTS_DIR}" RENAME stackwell)

# They have a folder of their own, where no program that links libstackwell.so comes upon them.
set_target_properties(stackwell PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/bundled")

if(STACKWELL_LOADED)
  # ./dev wheel: the libraries that are loaded on demand, from scripts/wheel_libraries.py.
  install(DIRECTORY ${STACKWELL_LOADED}/ DESTINATION .)
  target_link_options(stackwell PRIVATE LINKER:--enable-new-dtags)
  add_library(libcurl MODULE $<TARGET_OBJECTS:curl_front>)
  target_link_libraries(libcurl PRIVATE ${STACKWELL_LOADED}/lib/bundled/libcurl-real.so.4
                                        ${CMAKE_DL_LIBS})
  target_link_options(libcurl PRIVATE LINKER:-soname,libcurl.so.4
                      LINKER:--version-script=${PROJECT_SOURCE_DIR}/packaging/wheel/curl.map)
  set_target_properties(libcurl PROPERTIES PREFIX "" SUFFIX .so.4 INSTALL_RPATH $ORIGIN)
  install(TARGETS libcurl DESTINATION lib/bundled)
elseif(NOT STACKWELL_UNPACKED)
  # Unlike a RUNPATH, an RPATH also serves the libraries' own needs, so they are copied unchanged.
  target_link_options(stackwell PRIVATE LINKER:--disable-new-dtags)
  install(CODE "set(program [[$<TARGET_FILE:stackwell>]])
                set(static_libraries [[${iberty_LIBRARY}]])")
  install(SCRIPT cmake/bundle.cmake)
endif()
