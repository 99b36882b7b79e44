//! C++ objects.
