  add_library(thunkit::shared SHARED IMPORTED)
  set_target_properties(thunkit::shared PROPERTIES
    IMPORTED_LOCATION "${prefix}/bin/libthunkit.dll"
    IMPORTED_IMPLIB "${prefix}/@IMPORTS@"
    INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include")
