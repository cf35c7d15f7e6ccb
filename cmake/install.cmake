# What `cmake --install` puts in place. The three programs find each other beside themselves.
install(TARGETS allot allot-server allot-executor liballot)
install(FILES client/include/allot.h TYPE INCLUDE)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY examples TYPE DOC USE_SOURCE_PERMISSIONS OPTIONAL PATTERN __pycache__ EXCLUDE)
install(DIRECTORY deploy/prometheus DESTINATION ${CMAKE_INSTALL_DATADIR}/allot)
install(PROGRAMS deploy/systemd/stop-jobs DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/allot)
install(FILES deploy/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME allot.conf)
install(FILES deploy/systemd/tmpfiles.conf DESTINATION lib/tmpfiles.d RENAME allot.conf)

# Installs FILE.in as FILE. It is filled in only then, since `cmake --install --prefix` comes late.
function(allot_install_template template destination)
  get_filename_component(name ${template} NAME_WLE)
  set(code "get_filename_component(PREFIX \"\${CMAKE_INSTALL_PREFIX}\" ABSOLUTE)\n")
  foreach(folder BINDIR LIBDIR INCLUDEDIR LIBEXECDIR DOCDIR)
    string(APPEND code "get_filename_component(${folder} \"${CMAKE_INSTALL_${folder}}\" ABSOLUTE "
                       "BASE_DIR \"\${PREFIX}\")\n")
  endforeach()
  install(CODE "${code}
    set(VERSION ${PROJECT_VERSION})
    string(RANDOM LENGTH 12 unique)
    set(filled \"${PROJECT_BINARY_DIR}/filled-\${unique}\")
    configure_file(\"${PROJECT_SOURCE_DIR}/${template}\" \"\${filled}/${name}\" @ONLY)
    get_filename_component(into \"${destination}\" ABSOLUTE BASE_DIR \"\${PREFIX}\")
    file(INSTALL \"\${filled}/${name}\" DESTINATION \"\${into}\")
    file(REMOVE_RECURSE \"\${filled}\")")
endfunction()

allot_install_template(client/allot.pc.in ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
foreach(unit server executor jobs)
  allot_install_template(deploy/systemd/allot-${unit}.service.in lib/systemd/system)
endforeach()
