//! `thunkit call --isolate`, where there are no remote libraries.

use std::ffi::OsStr;

use anyhow::Result;
use thunkit::{Error, Target};

use super::Options;

pub fn target_of(_: &OsStr) -> Result<Target> {
    Ok(Target::HOST)
}

pub fn call(_: &Options, _: Target) -> Result<()> {
    Err(Error::Unsupported("calling in a helper process is for Linux only".into()).into())
}
