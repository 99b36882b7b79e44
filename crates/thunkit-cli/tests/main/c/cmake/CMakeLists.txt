# Builds a program once for each component in KINDS.
cmake_minimum_required(VERSION 3.10)
project(sum C)

find_package(thunkit REQUIRED COMPONENTS ${KINDS} OPTIONAL_COMPONENTS unheard_of)
# A second search, as a subproject would make, finds the targets there already.
find_package(thunkit REQUIRED)

foreach(kind IN LISTS KINDS)
  add_executable(${kind} sum.c)
  target_link_libraries(${kind} PRIVATE thunkit::${kind})
endforeach()
