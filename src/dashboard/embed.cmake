# Writes OUTPUT, the table of files.h, from the FILES under WEB and from CHART_JS.
set(type.html "text/html; charset=utf-8")
set(type.css "text/css; charset=utf-8")
set(type.js "text/javascript; charset=utf-8")
set(type.svg "image/svg+xml")

macro(embed file path)
  string(MAKE_C_IDENTIFIER "file${path}" name)
  get_filename_component(extension "${path}" LAST_EXT)
  file(READ "${file}" hex HEX)
  string(REGEX REPLACE ".." "\\\\x\\0" escaped "${hex}")
  string(APPEND arrays "static const uint8_t ${name}[] = \"${escaped}\";\n")
  string(APPEND rows "    {\"${type${extension}}\", {${name}, sizeof ${name} - 1}, \"${path}\"},\n")
endmacro()

foreach(source IN LISTS FILES)
  file(RELATIVE_PATH relative "${WEB}" "${source}")
  embed("${source}" "/${relative}")
endforeach()
embed("${CHART_JS}" /chart.js)

file(WRITE ${OUTPUT} "#include \"dashboard/files.h\"\n${arrays}"
                     "const struct dashboard_file dashboard_files[] = {\n${rows}    {0},\n};\n")
