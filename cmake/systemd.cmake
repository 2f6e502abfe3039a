# The unit that pushes to Pyroscope. A wheel's paths are not known in advance, so it has none.
if(SKBUILD)
  return()
endif()

# The unit names the program, whose place `cmake --install --prefix` can still change.
install(CODE "set(programs [[${CMAKE_INSTALL_BINDIR}]])
              set(documents [[${CMAKE_INSTALL_DOCDIR}]])
              set(template [[${PROJECT_SOURCE_DIR}/packaging/stackwell.service.in]])")
install(CODE [[
  get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
  get_filename_component(programs "${programs}" ABSOLUTE BASE_DIR "${prefix}")
  get_filename_component(documents "${documents}" ABSOLUTE BASE_DIR "${prefix}")
  set(unit "${prefix}/lib/systemd/system/stackwell.service")
  message(STATUS "Installing: $ENV{DESTDIR}${unit}")
  configure_file("${template}" "$ENV{DESTDIR}${unit}" @ONLY)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${unit}")
]])
