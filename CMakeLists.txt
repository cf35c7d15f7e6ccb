cmake_minimum_required(VERSION 3.18)
project(allot VERSION 0.1.0 LANGUAGES C)

option(ALLOT_WERROR "Treat warnings as errors" OFF)
option(ALLOT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(ALLOT_TESTS "Build the tests and the benchmark drivers" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_definitions(_GNU_SOURCE ALLOT_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -fstack-protector-strong)
add_link_options(LINKER:--as-needed)
if(ALLOT_WERROR)
  add_compile_options(-Werror)
endif()
if(ALLOT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
  if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    # GCC's shared UBSan ignores log_path beside ASan, which would lose a daemon's report.
    add_link_options(-static-libasan -static-libubsan)
  endif()
endif()
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

# Each room is a library that links only the rooms it may use: see docs/architecture.md.
set(rooms src/base src/config src/core src/policy src/wire storage raft src/server src/executor
          src/sim client)
if(ALLOT_TESTS)
  enable_testing()
  list(APPEND rooms tests bench)
endif()
foreach(room IN LISTS rooms)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${room}/CMakeLists.txt)
    add_subdirectory(${room})
  endif()
endforeach()
