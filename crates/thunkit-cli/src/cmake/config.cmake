# thunkit's CMake package. It finds the prefix from its own place.

function(_thunkit_add_targets)
  get_filename_component(prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  if(NOT EXISTS "${prefix}/include/thunkit.h")
    # This file was reached through a link, such as /lib for /usr/lib.
    get_filename_component(folder "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
    get_filename_component(prefix "${folder}/../../.." ABSOLUTE)
  endif()

@TARGETS@endfunction()

if(NOT TARGET thunkit::shared)
  _thunkit_add_targets()
endif()

foreach(_thunkit_component IN LISTS thunkit_FIND_COMPONENTS)
  if(TARGET "thunkit::${_thunkit_component}")
    set(thunkit_${_thunkit_component}_FOUND TRUE)
  else()
    set(thunkit_${_thunkit_component}_FOUND FALSE)
    if(thunkit_FIND_REQUIRED_${_thunkit_component})
      set(thunkit_FOUND FALSE)
      set(thunkit_NOT_FOUND_MESSAGE
          "thunkit has no component `${_thunkit_component}`: it has `shared`, and on Linux `static`")
    endif()
  endif()
endforeach()
