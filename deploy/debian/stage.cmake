# Run by cpack on the staged files, to add what only a Debian package has.
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
set(doc ${share}/doc/allot)

string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE ${doc}/changelog.Debian
     "allot (${CPACK_PACKAGE_VERSION}-${CPACK_DEBIAN_PACKAGE_RELEASE}) unstable; urgency=medium\n\n"
     "  * Package Allot ${CPACK_PACKAGE_VERSION}.\n\n"
     " -- ${CPACK_PACKAGE_CONTACT}  ${date}\n")

# The programs hold code of these two, whose terms must go with it.
file(READ ${CMAKE_CURRENT_LIST_DIR}/copyright copyright)
foreach(package libjs-chart.js uthash-dev)
  set(source /usr/share/doc/${package}/copyright)
  if(EXISTS ${source})
    file(READ ${source} terms)
    string(APPEND copyright "\n==== From Debian's package ${package}\n\n${terms}")
  else()
    message(WARNING "${source} is missing, so the package lacks those terms")
  endif()
endforeach()
file(WRITE ${doc}/copyright "${copyright}")

configure_file(${CMAKE_CURRENT_LIST_DIR}/lintian-overrides ${share}/lintian/overrides/allot COPYONLY)

file(GLOB_RECURSE pages ${share}/man/*.[1-8])
execute_process(COMMAND gzip -9n ${doc}/changelog.Debian ${pages})
# Whatever the packager's umask.
execute_process(COMMAND chmod -R u=rwX,go=rX ${doc} ${share}/lintian)
