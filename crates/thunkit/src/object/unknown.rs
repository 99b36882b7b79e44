//! [`IUnknown`].

use std::ffi::c_void;

use super::Guid;

super::classes! {
    #![thunkit(crate)]
    unsafe extern "C++" {
        /// The base of every COM interface. thunkit implements it, and [`Owned`](super::Owned) calls it.
        #[com = "00000000-0000-0000-C000-000000000046"]
        pub struct IUnknown {
            /// Stores a new reference to the interface with this identifier, or null.
            ///
            /// # Safety
            /// `found` is a place for a pointer.
            #[name = "QueryInterface"]
            unsafe fn query_interface(&self, guid: &Guid, found: *mut *mut c_void) -> i32;

            /// Adds a reference.
            #[name = "AddRef"]
            fn add_ref(&self) -> u32;

            /// Gives a reference up.
            ///
            /// # Safety
            /// The caller owns one, and does not use the object through it again.
            #[name = "Release"]
            unsafe fn release(&self) -> u32;
        }
    }
}
