find_file(ALLOT_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js NO_DEFAULT_PATH
          DOC "Chart.js 3, as one script")
if(NOT ALLOT_CHART_JS)
  message(FATAL_ERROR "Chart.js is missing: install libjs-chart.js, or set ALLOT_CHART_JS")
endif()

set(web ${CMAKE_CURRENT_SOURCE_DIR}/web)
file(GLOB_RECURSE files CONFIGURE_DEPENDS ${web}/*.html ${web}/*.css ${web}/*.js ${web}/*.svg)
add_custom_command(
  OUTPUT embedded.c
  COMMAND ${CMAKE_COMMAND} -DWEB=${web} "-DFILES=${files}" -DCHART_JS=${ALLOT_CHART_JS}
          -DOUTPUT=embedded.c -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${files} ${ALLOT_CHART_JS} embed.cmake
  VERBATIM)

allot_room(allot_dashboard allot_base)
target_sources(allot_dashboard PRIVATE embedded.c)
