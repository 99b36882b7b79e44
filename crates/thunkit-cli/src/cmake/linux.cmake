  add_library(thunkit::shared SHARED IMPORTED)
  set_target_properties(thunkit::shared PROPERTIES
    IMPORTED_LOCATION "${prefix}/lib/libthunkit.so.0"
    IMPORTED_SONAME libthunkit.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include")

  add_library(thunkit::static STATIC IMPORTED)
  set_target_properties(thunkit::static PROPERTIES
    IMPORTED_LOCATION "${prefix}/lib/libthunkit.a"
    INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include"
    INTERFACE_LINK_LIBRARIES "-pthread;dl;m")
